// `make dev`: the Worker on workerd and local Docker, until Ctrl-C. docs/worker.md lists the variables.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join, resolve } from "node:path";
import { docker, root, sidecarImage, startModel, startWorker } from "./local.ts";

const { env } = process;
const berth = env.BERTH_PROGRAM ?? join(root, "../bin/berth");
const modelKey = /^(ANTHROPIC_(API_KEY|AUTH_TOKEN)|CLAUDE_CODE_OAUTH_TOKEN|(CODEX|OPENAI|XAI|GEMINI)_API_KEY)$/;
const setting =
  /^(BERTH_(HARNESS|MORE_HARNESSES|MODEL|REPOSITORY)|GIT_TOKEN|(ANTHROPIC|OPENAI|XAI|GOOGLE_GEMINI)_BASE_URL)$/;

function variables(pattern: RegExp): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => (value && pattern.test(name) ? [[name, value]] : [])),
  );
}

function buildImage(): string {
  const variant = env.BERTH_HARNESS || "claude-code";
  execFileSync(berth, ["image", "build", variant, "--tag", `berth:${variant}`], { stdio: ["ignore", 2, 2] });
  return `berth:${variant}`;
}

const image = env.BERTH_IMAGE || buildImage();
await docker("image", "inspect", sidecarImage).catch(() => docker("pull", sidecarImage));

const keys = variables(modelKey);
const scripted = Object.keys(keys).length === 0 || env.SCRIPT;
const model = scripted ? await startModel(berth, env.SCRIPT || join(import.meta.dirname, "dev-model.yaml")) : undefined;
process.on("exit", () => model?.stop());
const previews: Record<string, string> =
  env.PREVIEW_TUNNELS === "true" ? { PREVIEW_TUNNELS: "true" } : { PREVIEW_HOSTNAME: "*.localhost" };
const token = randomBytes(24).toString("hex");
const worker = await startWorker({
  entry: env.ENTRY ? resolve(env.ENTRY) : undefined,
  images: { default: image },
  variables: { ...previews, ...variables(setting), ...(model?.variables ?? keys), BERTH_API_TOKEN: token },
  port: Number(env.PORT || 8787),
});

const interrupted = Promise.withResolvers<unknown>();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  // Miniflare's handler would exit before the containers are removed.
  process.removeAllListeners(signal).on(signal, interrupted.resolve);
}
console.error(
  `The Worker is ready, with ${model ? "the scripted model" : "your model key"}. Ctrl-C removes its containers and data.`,
);
console.error(`Its console is at ${worker.url}. Sign in with the token below.`);
console.log(`export BERTH_URL=${worker.url}\nexport BERTH_API_TOKEN=${token}`);
await interrupted.promise;
await worker.stop();
process.exit();
