// Checks runs with AG-UI's own schemas and verifier. Each line of input names a file of
// events; each line of output is "ok" or what is wrong with that file.
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { verifyEvents } from "@ag-ui/client";
import { EventSchemas } from "@ag-ui/core/schemas";
import { from, lastValueFrom } from "rxjs";

/** @typedef {import("@ag-ui/core").BaseEvent} BaseEvent */

/**
 * @param {string} path
 * @returns {Promise<void>}
 */
async function validate(path) {
  /** @type {BaseEvent[]} */
  const events = [];
  const utf8 = new TextDecoder("utf-8", { fatal: true });
  for await (const line of createInterface({ input: createReadStream(path, "latin1") })) {
    events.push(EventSchemas.parse(JSON.parse(utf8.decode(Buffer.from(line, "latin1")))));
  }
  await lastValueFrom(from(events).pipe(verifyEvents()));
  // The verifier lets RUN_ERROR leave things open. Berth does not.
  const finished = EventSchemas.parse({ type: "RUN_FINISHED", runId: "r", threadId: "t" });
  await lastValueFrom(from([...events.slice(0, -1), finished]).pipe(verifyEvents()));
}

for await (const path of createInterface({ input: process.stdin })) {
  const verdict = await validate(path).then(
    () => "ok",
    (error) => String(error).replaceAll("\n", " "),
  );
  console.log(verdict);
}
