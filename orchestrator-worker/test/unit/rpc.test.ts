import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Refusal } from "../../src/api/refusal.ts";
import { outcomeOf } from "../../src/rpc/outcome.ts";
import { loadBundled } from "../load.ts";
import type { Json } from "../rig.ts";

const { ObjectClient } = await loadBundled("rpc/client.ts");

/** A client whose object does the next of `attempts` for each new stub. Pauses are recorded, and take no time. */
function clientFor(t: TestContext, attempts: (() => Promise<unknown>)[]) {
  const pauses: number[] = [];
  t.mock.method(globalThis, "setTimeout", (resume: () => void, ms: number) => {
    pauses.push(ms);
    queueMicrotask(resume);
  });
  const getByName = () => ({ getLease: attempts.shift() });
  return { client: new ObjectClient({ BERTH_LEASES: { getByName } }, "lease"), pauses };
}

const getLease = (stub: Json) => stub.getLease();
const reset = () => Promise.reject(new Error("reset"));
const answer = (work: () => unknown) => async () => structuredClone(await outcomeOf(work));
const fail = (error: Error) => answer(() => Promise.reject(error));

test("a refusal arrives whole, and is not repeated even if it is a 503", async (t) => {
  const details = { runId: "r", link: new URL("https://example.com/") };
  const { client, pauses } = clientFor(t, [fail(new Refusal(503, "save_failed", "not saved", details))]);
  await assert.rejects(client.call(getLease), {
    status: 503,
    code: "save_failed",
    message: "not saved",
    details: { runId: "r", link: "https://example.com/" },
  });
  assert.deepEqual(pauses, []);
});

test("any other error is logged, and its message stays in the object", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const { client } = clientFor(t, [fail(new Error("the app's secret"))]);
  await assert.rejects(client.call(getLease), { status: 500, code: "internal", message: /its log has the cause/ });
  assert.match(String(logged.mock.calls[0]?.arguments[0]), /the app's secret/);
});

test("a call is repeated through resets, each time on a new stub", async (t) => {
  const { client, pauses } = clientFor(t, [reset, reset, answer(() => "running")]);
  assert.equal(await client.call(getLease), "running");
  assert.deepEqual(pauses, [50, 250]);
});

test("the fifth reset is a 503", async (t) => {
  const { client, pauses } = clientFor(t, Array(5).fill(reset));
  await assert.rejects(client.call(getLease), { status: 503, code: "interrupted", message: /: reset$/ });
  assert.deepEqual(pauses, [50, 250, 1000, 3000]);
});

test("an overloaded object, and a call that is made once, get no second attempt", async (t) => {
  const overloaded = () => Promise.reject(Object.assign(new Error("busy"), { overloaded: true }));
  const { client, pauses } = clientFor(t, [overloaded, reset, answer(() => "running")]);
  await assert.rejects(client.call(getLease), { status: 503, code: "interrupted" });
  await assert.rejects(client.callOnce(getLease), { status: 503, code: "interrupted" });
  assert.deepEqual(pauses, []);
});
