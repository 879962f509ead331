// `make bench-worker`: events a second, stored and delivered to a WebSocket, against one transaction per event.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { root, startWorker } from "./local.ts";

const { BERTH_IMAGE: image = "", BERTH_PROGRAM: berth = "" } = process.env;
const rounds = 5;
const worker = await startWorker({
  entry: join(root, "test/worker/bench.ts"),
  images: { default: image },
  variables: { BERTH_API_TOKEN: "bench", ANTHROPIC_API_KEY: "made-up" },
});

async function post(path: string, body: string | Buffer<ArrayBuffer>): Promise<string> {
  const response = await fetch(worker.url + path, { method: "POST", body, headers: { Authorization: "Bearer bench" } });
  const text = await response.text();
  assert.ok(response.ok, text);
  return text;
}

async function rate(start: () => Promise<string>, expected: number): Promise<number> {
  const began = performance.now();
  const socket = new WebSocket(worker.url.replace("http", "ws") + (await start()), ["bearer.bench"]);
  let frames = 0;
  socket.onmessage = () => ++frames === expected && socket.dispatchEvent(new Event("all"));
  await Promise.race([once(socket, "all"), once(socket, "close")]);
  assert.ok(frames >= expected, `only ${frames} of ${expected} events arrived`);
  const elapsed = performance.now() - began;
  if (socket.readyState !== WebSocket.CLOSED) await once(socket, "close");
  return expected / (elapsed / 1000);
}

async function flood(count: number): Promise<string> {
  const content = JSON.stringify([{ Do: "flood", Text: "x", Size: 32, Count: count }]);
  const { runId } = JSON.parse(
    await post("/runs", JSON.stringify({ threadId: "bench", messages: [{ role: "user", content }] })),
  );
  return `/runs/${runId}/stream?threadId=bench`;
}

try {
  await post("/v1/sandboxes", '{"id":"bench"}');
  await post("/v1/sandboxes/bench/files?path=/tmp/claude&mode=755", await readFile(join(dirname(berth), "claude")));
  await post("/v1/sandboxes/bench/exec-stream", '{"command":"mv /tmp/claude /usr/local/bin/claude"}');
  const berthRates: number[] = [];
  const baselineRates: number[] = [];
  for (let round = 0; round < rounds; round++) {
    berthRates.push(await rate(() => flood(100_000), 100_000));
    baselineRates.push(await rate(async () => "/baseline?count=5000", 5000));
  }
  const [ours = 0, baseline = 0] = [berthRates, baselineRates].map((rates) => rates.sort((a, b) => a - b)[rounds >> 1]);
  console.log(
    `events a second: ${ours.toFixed(0)}; baseline: ${baseline.toFixed(0)}; ratio: ${(ours / baseline).toFixed(1)}`,
  );
} finally {
  await worker.stop();
}
