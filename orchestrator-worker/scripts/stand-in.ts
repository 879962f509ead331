// A Worker whose threads' agent is the stand-in CLI, which makes the loads that a real one cannot.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { startWorker } from "./local.ts";

const { BERTH_IMAGE: image = "", BERTH_PROGRAM: berth = "" } = process.env;

export const token = "bench";

export async function startBenchWorker() {
  const worker = await startWorker({
    images: { default: image },
    variables: { BERTH_API_TOKEN: token, ANTHROPIC_API_KEY: "made-up" },
  });

  async function post(path: string, body: string | Buffer<ArrayBuffer>): Promise<string> {
    const headers = { Authorization: `Bearer ${token}` };
    const response = await fetch(worker.url + path, { method: "POST", body, headers });
    const text = await response.text();
    assert.ok(response.ok, text);
    return text;
  }

  return {
    ...worker,

    async createThread(id: string): Promise<void> {
      await post("/v1/sandboxes", JSON.stringify({ id }));
      await post(`/v1/sandboxes/${id}/files?path=/tmp/claude&mode=755`, await readFile(join(dirname(berth), "claude")));
      await post(`/v1/sandboxes/${id}/exec-stream`, '{"command":"mv /tmp/claude /usr/local/bin/claude"}');
    },

    /** Starts a run of the steps in internal/test/rig/standin, and returns the path of its stream. */
    async play(threadId: string, steps: object[]): Promise<string> {
      const messages = [{ role: "user", content: JSON.stringify(steps) }];
      const { runId } = JSON.parse(await post("/runs", JSON.stringify({ threadId, messages })));
      return `/runs/${runId}/stream?threadId=${threadId}`;
    },

    /** Follows a stream to its end, and returns how many frames it had. */
    async countFrames(path: string): Promise<number> {
      const headers = { Authorization: `Bearer ${token}`, Accept: "text/event-stream" };
      return (await (await fetch(worker.url + path, { headers })).text()).split("\ndata: ").length - 1;
    },
  };
}
