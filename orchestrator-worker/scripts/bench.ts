// Serves the Worker that `make bench` measures. It prints the URL, and stops when its input ends.
import { once } from "node:events";
import { join } from "node:path";
import { root, startModel, startWorker } from "./local.ts";

const { BERTH_IMAGE: image = "", BERTH_PROGRAM: berth = "", BERTH_API_TOKEN = "" } = process.env;
const model = await startModel(berth, process.argv[2] ?? "");
try {
  const worker = await startWorker({
    entry: join(root, "test/worker/bench.ts"),
    images: { default: image },
    variables: { ...model.variables, BERTH_API_TOKEN },
    log: (line) => console.error(line),
  });
  console.log(worker.url);
  await once(process.stdin.resume(), "end");
  await worker.stop();
} finally {
  model.stop();
}
