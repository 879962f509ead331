import type { RunEvent } from "../../api/events.ts";

/** Matches the two types wherever they are in a line. Other text can match too, so only parsing decides. */
const mayNameThread = /"RUN_(?:STARTED|FINISHED)"/;

/** Changes the thread's id in a batch of stored events. Lines that do not name the thread keep their exact bytes. */
export function renameThreadIn(batch: string, threadId: string): string {
  if (!mayNameThread.test(batch)) return batch;
  const rename = (line: string) => {
    if (!mayNameThread.test(line)) return line;
    const event: RunEvent = JSON.parse(line);
    const namesThread = event.type === "RUN_STARTED" || event.type === "RUN_FINISHED";
    return namesThread ? JSON.stringify({ ...event, threadId }) : line;
  };
  return batch.split("\n").map(rename).join("\n");
}
