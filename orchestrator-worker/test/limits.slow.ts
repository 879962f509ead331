import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { before, describe, test } from "node:test";
import { apiToken, eventually, type Json, Rig, type Run, runPath } from "./rig.ts";

const KiB = 1024;
const MiB = 1024 * KiB;
const GiB = 1024 * MiB;

/** `attempt` returns "" if all went as it does for a small n, and otherwise what the Worker said. */
type Limit = [what: string, within: number, beyond: number[], mention: RegExp, attempt: (n: number) => Promise<string>];

/** A body of n bytes, whose length is not announced. */
async function* padded(json: object, n: number): AsyncGenerator<Uint8Array> {
  const [text, spaces] = [Buffer.from(JSON.stringify(json)), Buffer.alloc(MiB, " ")];
  yield text;
  for (let left = n - text.length; left > 0; left -= MiB) yield spaces.subarray(0, left);
}

const xs = (n: number) => "x".repeat(n);

describe("limits", { timeout: 1_800_000 }, () => {
  const rig = new Rig();
  let run: Run;
  let toolToken: string;
  before(async () => {
    run = await rig.start("limits", "gate");
    await rig.untilToolRuns("limits");
    toolToken = await rig.ok("GET", "/test/tool-token?id=limits");
  });

  async function post(path: string, body: string | AsyncIterable<Uint8Array>, token = apiToken): Promise<string> {
    const headers = { Authorization: `Bearer ${token}` };
    const response = await rig.fetch(path, { method: "POST", headers, body: body as BodyInit, duplex: "half" });
    const text = await response.text();
    return response.ok ? "" : `${response.status} ${text}`;
  }
  /** The run is known, so a request that passes every check starts nothing. */
  const runWith = (more: object) => ({ ...run, messages: [{ role: "user", content: "gate" }], ...more });
  const postRun = (more: object) => post("/runs", JSON.stringify(runWith(more)));
  const callTool = (body: string | AsyncIterable<Uint8Array>) =>
    post(`/tool-exec/${run.runId}?threadId=limits`, body, toolToken);
  const save = (path: string) => callTool(JSON.stringify({ name: "saveArtifact", args: { path } }));

  async function create(settings: { id: string } & Json, bytes?: number): Promise<string> {
    const refusal = await post("/v1/sandboxes", bytes ? padded(settings, bytes) : JSON.stringify(settings));
    if (!refusal) await rig.stop(settings.id);
    return refusal;
  }

  /** Makes the attempts, 50 at once, and returns the first refusal. */
  async function repeat(times: number, attempt: () => Promise<string>): Promise<string> {
    const refusals: string[] = [];
    while (refusals.length < times) {
      refusals.push(...(await Promise.all(Array.from({ length: Math.min(50, times - refusals.length) }, attempt))));
    }
    return refusals.find(Boolean) ?? "";
  }

  /** Leaves a terminal's output unread until all of it has been printed. */
  async function leaveUnread(bytes: number): Promise<string> {
    const command = encodeURIComponent(`head -c ${bytes} /dev/zero; sleep 300`);
    const headers = {
      Authorization: `Bearer ${apiToken}`,
      Connection: "Upgrade",
      Upgrade: "websocket",
      "Sec-WebSocket-Version": "13",
      "Sec-WebSocket-Key": btoa(xs(16)),
    };
    const upgrade = request(`${rig.worker.url}/v1/sandboxes/limits/terminal?command=${command}`, { headers }).end();
    const [, socket] = await once(upgrade, "upgrade");
    const printing = "grep -aqs 'h[e]ad.-c' /proc/*/cmdline";
    await rig.exec("limits", `for i in $(seq 50); do ${printing} && break; sleep 0.1; done`);
    await eventually("the output ends", async () => !(await rig.exec("limits", `${printing} && echo on`)).stdout);
    let [read, end] = [0, Buffer.alloc(0)];
    for await (const chunk of socket) {
      end = Buffer.concat([end, chunk]).subarray(-100);
      read += chunk.length;
      if (read >= bytes || end.includes("behind")) break;
    }
    return read >= bytes ? "" : `${end.readUInt16BE(end.indexOf("the reader") - 2)} ${end}`;
  }

  const made: Run[] = [];
  async function listRuns(count: number): Promise<string> {
    for (; made.length < count; await rig.finish(made.at(-1) as Run)) {
      made.push(await rig.start("many", "hello", { harness: "absent" }));
    }
    assert.equal((await rig.ok("GET", runPath(made[0] as Run))).status, "failed");
    const { runs } = await rig.ok("GET", "/threads/many");
    return runs.length === count ? "" : `${runs.length} are listed`;
  }

  // biome-ignore format: a table
  const limits: Limit[] = [
    ["a create request", 64 * KiB, [64 * KiB + 1, 256 * MiB], /^413/, (n) => create({ id: "padded" }, n)],
    ["a snapshot request", 64 * KiB, [64 * KiB + 1, 256 * MiB], /^413/, (n) => post("/v1/sandboxes/limits/snapshots", padded({}, n))],
    ["a lease's id", 128, [129, 60_000], /^400.*id: /, (n) => create({ id: xs(n) })],
    ["a lease's TTL", 365 * 86_400, [365 * 86_400 + 1, 2 ** 53], /^400.*ttlSeconds/, (n) => create({ id: "year", ttlSeconds: n })],
    ["a run request", 16 * MiB, [16 * MiB + 1, 256 * MiB], /^413/, (n) => post("/runs", padded(runWith({}), n))],
    ["a prompt that takes two bytes a character in memory", 16 * MiB - KiB, [16 * MiB], /^413/, (n) => postRun({ messages: [{ role: "user", content: `한${xs(n)}` }] })],
    ["values in a request", 199_000, [200_000, 5_000_000], /^413.*200000 values/, (n) => postRun({ messages: Array(n).fill({}) })],
    ["metadata", 63 * KiB, [64 * KiB, 15 * MiB], /^413.*metadata/, (n) => postRun({ metadata: { a: xs(n) } })],
    ["choices", 511 * KiB, [512 * KiB, 15 * MiB], /^413.*choices/, (n) => postRun({ choices: { instructions: xs(n) } })],
    ["a thread's id", 256, [257, 4000], /^400.*threadId/, (n) => post(`/threads/${xs(n)}/tokens`, "{}")],
    ["a command", 16 * MiB - KiB, [16 * MiB + 1, 256 * MiB], /^413/, (n) => post("/v1/sandboxes/limits/exec-stream", JSON.stringify({ command: `#${xs(n)}` }))],
    ["an upload of unknown length", 16 * MiB, [16 * MiB + 1, 256 * MiB], /^413/, (n) => post("/v1/sandboxes/limits/files?path=/tmp/a", padded({}, n))],
    ["a tool's arguments", 16 * MiB, [16 * MiB + 1, 256 * MiB], /^413/, (n) => callTool(padded({ name: "count", args: { by: 1 } }, n))],
    ["a tool's result", 16 * MiB - KiB, [16 * MiB, 64 * MiB], /^500.*the tool ran/, (n) => callTool(JSON.stringify({ name: "large", args: { copies: n / 3 } }))],
    ["a terminal's unread output", 15 * MiB, [256 * MiB], /^1013/, leaveUnread],
    ["an artifact", GiB, [GiB + 1], /the file is longer/, (n) => rig.exec("limits", `truncate -s ${n} /tmp/big`).then(() => save("/tmp/big"))],
    // One has been saved above, and the count goes on from within to beyond.
    ["saved files", 980, [20], /too_many_artifacts/, (n) => repeat(n, () => save("/etc/hostname"))],
    ["a token's life", 86_400, [86_401, 2 ** 53], /^400.*ttlSeconds/, (n) => post("/threads/lives/tokens", JSON.stringify({ ttlSeconds: n }))],
    ["live tokens", 1000, [1001, 2000], /^429/, (n) => repeat(n, () => post(`/threads/tokens-${n}/tokens`, "{}"))],
    ["listed runs", 1000, [1001], /^1000 are listed/, listRuns],
  ];

  for (const [what, within, beyond, mention, attempt] of limits) {
    test(what, async () => {
      assert.equal(await attempt(within), "");
      for (const n of beyond) {
        try {
          assert.match(await attempt(n), mention, `${n}`);
        } catch (error) {
          // workerd hangs up after a refusal, and a client that is still sending may see only that.
          if (n < 2 * within || !["EPIPE", "ECONNRESET"].includes((error as Json).cause?.code)) throw error;
        }
      }
    });
  }

  test("the run is none the worse", async () => {
    await rig.release("limits");
    assert.equal((await rig.finish(run)).text, "released");
    await Promise.all(["limits", "many"].map(rig.stop));
  });
});
