// berthd may write an event's keys in any order.
import assert from "node:assert/strict";
import { test } from "node:test";
import { closingLines } from "../../src/object/run/closing.ts";
import { renameThreadIn } from "../../src/object/thread/rename.ts";

const orders: Record<string, (event: object) => string> = {
  "type first": (event) => JSON.stringify(event),
  "type last": (event) => JSON.stringify(Object.fromEntries(Object.entries(event).reverse())),
};

for (const [order, encode] of Object.entries(orders)) {
  test(`a fork renames the thread in a run's first and last events only, with ${order}`, () => {
    const log = (threadId: string) => [
      { type: "RUN_STARTED", runId: "r", threadId },
      { type: "TEXT_MESSAGE_CONTENT", messageId: "m", delta: '{"type":"RUN_STARTED","threadId":"old"}' },
      { type: "CUSTOM", name: "echo", value: { type: "RUN_FINISHED", threadId: "old" } },
      { type: "RUN_FINISHED", runId: "r", threadId },
    ];
    assert.equal(renameThreadIn(log("old").map(encode).join("\n"), "new"), log("new").map(encode).join("\n"));
  });

  test(`only what is open in a log is closed, with ${order}`, () => {
    const log = [
      { type: "RUN_STARTED", runId: "r", threadId: "t" },
      { type: "STEP_STARTED", stepName: "setup" },
      { type: "STEP_FINISHED", stepName: "setup" },
      { type: "TOOL_CALL_START", toolCallId: "c", metadata: { type: "TOOL_CALL_ARGS" } },
      { type: "TOOL_CALL_END", toolCallId: "c" },
      { type: "TEXT_MESSAGE_START", messageId: "m" },
      { type: "TEXT_MESSAGE_CONTENT", messageId: "m", delta: "TEXT_MESSAGE_END" },
    ];
    const closing = closingLines({ runId: "r", threadId: "t", lastSeq: log.length - 1 }, log.map(encode), "cancelled");
    assert.deepEqual(
      closing.map((line) => JSON.parse(line).type),
      ["TEXT_MESSAGE_END", "TOOL_CALL_RESULT", "RUN_FINISHED"],
    );
  });
}
