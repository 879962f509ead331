// `make bench-worker`: events a second, stored and delivered, against one transaction per event.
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

/** Each of these follows a stream to its end, and returns how many events it had. */
async function bySocket(path: string): Promise<number> {
  const socket = new WebSocket(worker.url.replace("http", "ws") + path, ["bearer.bench"]);
  let frames = 0;
  socket.onmessage = () => frames++;
  await once(socket, "close");
  return frames;
}

async function bySse(path: string): Promise<number> {
  const response = await fetch(worker.url + path, {
    headers: { Authorization: "Bearer bench", Accept: "text/event-stream" },
  });
  return (await response.text()).split("\ndata: ").length - 1;
}

async function medianRate(count: number, deliver: (count: number) => Promise<number>): Promise<number> {
  const rates: number[] = [];
  while (rates.length < rounds) {
    const began = performance.now();
    const delivered = await deliver(count);
    assert.ok(delivered >= count, `only ${delivered} of ${count} events arrived`);
    rates.push(delivered / ((performance.now() - began) / 1000));
  }
  return rates.sort((a, b) => a - b)[rounds >> 1] ?? 0;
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
  const baseline = await medianRate(5000, (count) => bySocket(`/baseline?count=${count}`));
  const rates = {
    "Baseline, WebSocket": baseline,
    "Berth, WebSocket": await medianRate(50_000, async (count) => bySocket(await flood(count))),
    "Berth, SSE": await medianRate(50_000, async (count) => bySse(await flood(count))),
  };
  for (const [name, rate] of Object.entries(rates)) {
    console.log(`${name}: ${rate.toFixed(0)} events a second, ${(rate / baseline).toFixed(1)}x`);
  }
} finally {
  await worker.stop();
}
