// Checks the Worker at BERTH_URL with BERTH_API_TOKEN. It starts two containers and destroys them.
// With --run it also makes one run, which calls the model.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

const { BERTH_URL: url, BERTH_API_TOKEN: token } = process.env;
if (!url || !token) {
  console.error("Set BERTH_URL and BERTH_API_TOKEN.");
  process.exit(2);
}
const id = `smoke-${randomUUID()}`;
const forkId = `${id}-fork`;
const workdir = "/workspace/smoke";

async function send(method: string, path: string, body?: object | string): Promise<string> {
  const response = await fetch(new URL(path, url), {
    method,
    headers: { Authorization: `Bearer ${token}` },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${path} answered ${response.status}: ${text}`);
  return text;
}

async function step(name: string, work: () => Promise<unknown>): Promise<void> {
  const began = Date.now();
  try {
    await work();
    console.log(`ok      ${name} (${Date.now() - began} ms)`);
  } catch (error) {
    const { message, cause } = error as Error;
    console.log(`FAILED  ${name}: ${message}${cause ? ` (${cause})` : ""}`);
    process.exitCode = 1;
  }
}

const create = (id: string, snapshotId?: string) =>
  send("POST", "/v1/sandboxes", { id, snapshotId, workdir, instanceType: "standard-1", ttlSeconds: 900 });
const readBack = async (lease: string) =>
  assert.match(await send("POST", `/v1/sandboxes/${lease}/exec-stream`, { command: "cat marker" }), new RegExp(id));
const made: string[] = [];

const steps: Record<string, () => Promise<unknown>> = {
  "the token is accepted": () => send("GET", "/v1/readiness"),
  "a stranger is refused": async () => assert.equal((await fetch(new URL("/v1/readiness", url))).status, 401),
  create: () => create(id).then(() => made.push(id)),
  upload: () => send("POST", `/v1/sandboxes/${id}/files?path=${workdir}/marker`, id),
  exec: () => readBack(id),
  "snapshot and fork": async () => {
    await create(forkId, JSON.parse(await send("POST", `/v1/sandboxes/${id}/snapshots`, {})).id);
    made.push(forkId);
    await readBack(forkId);
  },
};
if (process.argv.includes("--run")) {
  steps.run = async () => {
    const events = await send("POST", "/agent", { threadId: id, messages: [{ role: "user", content: "Say hello." }] });
    const last = events.split("\n").findLast((line) => line.startsWith("data: "));
    assert.ok(last?.includes('"RUN_FINISHED"'), `the last event is ${last}`);
  };
}

for (const [name, work] of Object.entries(steps)) if (!process.exitCode) await step(name, work);
for (const lease of made) await step(`delete ${lease}`, () => send("DELETE", `/threads/${lease}`));
