// TanStack AI's coordinator starts this file, and sends its requests without a token.
import { spawn } from "node:child_process";
import { constants } from "node:os";

const env = process.env.BERTH_TOKEN ? process.env : { ...process.env, BERTH_AUTH: "none" };
const berthd = spawn("berthd", { env, stdio: "inherit" });

process.on("SIGTERM", () => berthd.kill("SIGTERM"));
process.on("SIGINT", () => berthd.kill("SIGINT"));
berthd.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
