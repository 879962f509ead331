export type Ending = "cancelled" | { code: string; message: string };

interface Progress {
  runId: string;
  threadId: string;
  lastSeq: number;
}

type LogEvent = { type: string } & Record<string, unknown>;

/** For each event that opens something: the field that names it, and the events that close it, in order. */
const openers: Record<string, [idField: string, ...closers: string[]]> = {
  TEXT_MESSAGE_START: ["messageId", "TEXT_MESSAGE_END"],
  REASONING_START: ["messageId", "REASONING_END"],
  REASONING_MESSAGE_START: ["messageId", "REASONING_MESSAGE_END"],
  TOOL_CALL_START: ["toolCallId", "TOOL_CALL_END", "TOOL_CALL_RESULT"],
  SUBAGENT_STARTED: ["subagentRunId", "SUBAGENT_ERROR"],
  STEP_STARTED: ["stepName", "STEP_FINISHED"],
};

/** Most of a log, and not worth parsing. */
const delta = /^\{"type":"\w+_(CONTENT|ARGS)"/;

/** The events that make a log whole when berthd is not there to end it. */
export function closingLines({ runId, threadId, lastSeq }: Progress, log: Iterable<string>, ending: Ending): string[] {
  const start = lastSeq < 0 ? [{ type: "RUN_STARTED", runId, threadId, protocolVersion: "1.0" }] : [];
  const final =
    ending === "cancelled"
      ? { type: "RUN_FINISHED", runId, threadId, outcome: { type: "cancelled" } }
      : { type: "RUN_ERROR", ...ending };
  return [...start, ...owedEvents(log), final].map((event) => JSON.stringify({ ...event, timestamp: Date.now() }));
}

function owedEvents(log: Iterable<string>): LogEvent[] {
  const owed = new Map<string, LogEvent>();
  for (const line of log) {
    if (delta.test(line)) continue;
    const event: LogEvent = JSON.parse(line);
    const opener = openers[event.type];
    if (opener) {
      const [idField, ...closers] = opener;
      for (const type of closers.toReversed()) {
        const closer = { type, subagentRunId: event.subagentRunId, [idField]: event[idField], ...interruption(type) };
        owed.set(keyOf(closer), closer);
      }
    } else {
      owed.delete(keyOf(event));
    }
  }
  return [...owed.values()].reverse();
}

function keyOf({ type, toolCallId, messageId, stepName, subagentRunId }: LogEvent): string {
  return `${type === "SUBAGENT_FINISHED" ? "SUBAGENT_ERROR" : type} ${toolCallId ?? messageId ?? stepName ?? subagentRunId}`;
}

function interruption(type: string): object {
  if (type === "SUBAGENT_ERROR") return { message: "interrupted" };
  if (type !== "TOOL_CALL_RESULT") return {};
  const failed = { state: "output-error", metadata: { berth: { failed: true } } };
  return { messageId: crypto.randomUUID(), role: "tool", ...failed, content: '{"status":"interrupted"}' };
}
