// What the agent is told to do, and how to read what it did.
import type { Json } from "../rig.ts";
import type { Bed, RunPlan } from "./plan.ts";

export const lastWords = "The end.";
export const daemon = "sleep 7777";

const counted = Array.from({ length: 30 }, (_, index) => `<${index}>`);
const flood = { Do: "flood", Text: "한", Size: 1002, Count: 2000 };
const awaitFullDisk = { Do: "shell", Text: "until [ $(stat -f -c %a /dev/shm) -lt 256 ]; do sleep 0.05; done" };

/** The stand-in takes steps. Real Claude Code runs the prompt as a command, as script.yaml has it. */
export function promptFor(bed: Bed, { entry, calls, floods, lingers, meddlings }: RunPlan): string {
  const command = [
    `echo "seen[$(cat ledger 2>/dev/null | xargs)] keys[$(env | grep -c 'marker-mode[l]')] $DEPLOY_KEY"`,
    `echo ${entry} >> ledger && printf 'wrote[%s]' ${entry}`,
    ...(lingers ? [`(setsid ${daemon} >/dev/null 2>&1 &) # ledger, and linger`] : []),
  ].join("; ");
  if (bed === "default") return command;
  const say = (Pieces: string[]) => [
    { Do: "say", Pieces },
    { Do: "sleep", Millis: 40 },
  ];
  return JSON.stringify([
    { Do: "shell", Text: command },
    ...say(counted.slice(0, 10)),
    ...Array(calls).fill({ Do: "call", Text: "tally" }),
    ...say(counted.slice(10, 20)),
    ...(meddlings.some(({ what }) => what === "fill disk") ? [awaitFullDisk] : []),
    ...(floods ? [flood] : []),
    { Do: "call", Text: "keep_ledger" },
    ...say(counted.slice(20)),
    lingers ? { Do: "sleep", Millis: 300_000 } : { Do: "say", Pieces: [lastWords] },
  ]);
}

/** All that the stand-in says after its command, if nothing stops it. */
export function speechOf({ floods }: RunPlan): string {
  const flooded = floods ? flood.Text.repeat((flood.Size / 3) * flood.Count) : "";
  return [...counted.slice(0, 20), flooded, ...counted.slice(20), lastWords].join("");
}

export function textOf(events: Json[]): string {
  return events.map(({ type, delta }) => (type === "TEXT_MESSAGE_CONTENT" ? delta : "")).join("");
}

/** What the command printed, as far as the log has it. */
export function reportOf(events: Json[]): { seen?: string[]; keys?: string; wrote: boolean } {
  const results = events.map(({ type, content }) => (type === "TOOL_CALL_RESULT" ? content : ""));
  const output = textOf(events) + results.join("");
  const [, seen, keys] = /seen\[([\w ]*)\] keys\[(\d+)\]/.exec(output) ?? [];
  return { seen: seen?.split(" ").filter(Boolean), keys, wrote: /wrote\[\w+\]/.test(output) };
}

/** What the agent was told by each of its calls of a host tool. */
export function resultsOf(events: Json[], tool: string): string[] {
  const ids = new Set(events.flatMap(({ toolCallName, toolCallId }) => (toolCallName === tool ? toolCallId : [])));
  return events.flatMap(({ type, toolCallId, content }) =>
    type === "TOOL_CALL_RESULT" && ids.has(toolCallId) ? content : [],
  );
}
