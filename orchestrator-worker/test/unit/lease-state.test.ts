import assert from "node:assert/strict";
import { test } from "node:test";
import type { LeaseEnd, StoredState } from "../../src/object/lease/record.ts";
import {
  firstState,
  giveToThread,
  hasUnsavedWork,
  type LeaseState,
  moveTo,
  releaseWork,
  stateOf,
} from "../../src/object/lease/state.ts";

const end: LeaseEnd = { at: 1, code: "lease_stopped", reason: "the lease was stopped" };

/** Each state of a thread's lease, as storage version 1 has it. */
const stored: Record<LeaseState, StoredState> = {
  inheriting: { ready: false, owesDestroy: true, unsaved: true },
  reclaiming: { ready: false, owesDestroy: false, unsaved: true },
  replacing: { ready: false, owesDestroy: true, unsaved: false },
  starting: { ready: false, owesDestroy: false, unsaved: false },
  running: { ready: true, owesDestroy: false, unsaved: true },
  saving: { ready: true, owesDestroy: true, unsaved: true, end },
  destroying: { ready: true, owesDestroy: true, unsaved: false, end },
  gone: { ready: true, owesDestroy: false, unsaved: false, end },
};

const threadLease = (state: LeaseState) => ({ ...stored[state], threadId: "t" });

test("each stored form is read as its state", () => {
  for (const [state, flags] of Object.entries(stored)) assert.equal(stateOf(flags), state);
});

test("each step of a lease's life writes the stored form", () => {
  const lives: LeaseState[][] = [
    ["inheriting", "reclaiming", "running", "saving", "destroying", "gone"],
    ["inheriting", "replacing", "starting", "running", "destroying", "gone"],
  ];
  for (const [first = "starting", ...rest] of lives) {
    const lease = threadLease(first);
    for (const state of rest) {
      moveTo(lease, state, end);
      assert.deepEqual(lease, threadLease(state));
    }
  }
});

test("a transition that is not in the table changes nothing", () => {
  for (const [from, to] of [
    ["saving", "gone"],
    ["gone", "running"],
    ["replacing", "running"],
  ] as const) {
    const lease = threadLease(from);
    assert.throws(() => moveTo(lease, to), new RegExp(`from ${from} to ${to}`));
    assert.deepEqual(lease, threadLease(from));
  }
});

test("a new lease first deals with the container that is there", () => {
  assert.equal(stateOf(firstState(undefined, false)), "starting");
  assert.equal(stateOf(firstState(undefined, true)), "replacing");
  assert.equal(stateOf(firstState(stored.gone, false)), "starting");
  assert.equal(stateOf(firstState(stored.destroying, false)), "replacing");
  assert.equal(stateOf(firstState(stored.saving, true)), "inheriting");
});

test("a container whose work is released is still destroyed", () => {
  for (const [from, to] of [
    ["saving", "destroying"],
    ["inheriting", "replacing"],
    ["reclaiming", "replacing"],
    ["gone", "gone"],
  ] as const) {
    const lease = threadLease(from);
    releaseWork(lease);
    assert.deepEqual(lease, threadLease(to));
  }
});

test("an explicit lease has work to save only once it is a thread's", () => {
  const lease = { ...stored.starting };
  moveTo(lease, "running");
  assert.equal(hasUnsavedWork(lease), false);
  giveToThread(lease, "t");
  assert.deepEqual(lease, threadLease("running"));
});
