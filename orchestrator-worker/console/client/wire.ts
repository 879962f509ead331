// What the Worker sends and takes, as far as the console uses it. docs/protocol.md and docs/worker-runs.md have the rest.

export type Scope = "terminal" | "files" | "fork";

/** What a token may do. */
export interface Access {
  /** Set for a thread's token, which opens only that thread. */
  threadId?: string;
  scopes: Scope[];
  harnesses: { name: string; model: string }[];
  /** Whether a run may choose more than a listed harness. */
  settings: boolean;
}

export interface Choices {
  harness?: string;
  model?: string;
  systemPrompts?: string[];
  setup?: string[];
  policy?: { default: "ask"; capabilities?: { fileWrite: "allow" } };
}

export interface Message {
  role: "user" | "assistant";
  content: string;
}

export interface Usage {
  model: string;
  inputTokens?: number;
  outputTokens?: number;
  cachedInputTokens?: number;
  costUsd?: number;
}

export interface RunRecord {
  runId: string;
  status: "running" | "completed" | "failed" | "aborted";
  lastSeq: number;
  startedAt: number;
}

export interface ListedRun extends RunRecord {
  prompt?: string;
  harness?: string;
  model?: string;
}

export interface Thread {
  threadId: string;
  state: "awake" | "asleep";
  leaseId: string;
  lease?: { state: "running" | "stopped" | "expired"; expiresAt?: string; stopReason?: string };
  /** Newest first. */
  runs: ListedRun[];
}

export interface Artifact {
  id: string;
  runId: string;
  kind: "file" | "patch" | "content";
  name: string;
  bytes?: number;
  error?: string;
  createdAt: number;
}

export interface Preview {
  port: number;
  url: string;
}

export interface Question {
  approvalId: string;
  title: string;
  command?: string;
  paths?: string[];
  detail?: string;
  reason?: string;
  expiresAt?: number;
}

export interface PlanItem {
  content: string;
  status: string;
}

/** The event holds only a beginning, and `route` serves all `bytes`. */
export interface Cut {
  bytes: number;
  route: string;
}

export type CustomEvent =
  | { name: "approval-requested"; value: Question }
  | { name: "berth.approval-resolved"; value: { approvalId: string; approved: boolean; reason?: string } }
  | { name: "berth.policy-denied"; value: { title: string; reason: string } }
  | { name: "berth.message"; value: { id: string; delivery: "steered" | "queued"; text: string } }
  | { name: "berth.message-dropped"; value: { id: string } }
  | { name: "berth.step-output"; value: { stepName: string; text: string } }
  | { name: "berth.plan"; value: { entries: PlanItem[] } }
  | { name: "berth.model-retry"; value: { reason: string; attempt?: number } }
  | { name: "berth.session-lost" | "berth.workspace-lost"; value: { reason: string } }
  | { name: "berth.unreadable-line" | "berth.diff-unavailable"; value: { reason: string } }
  | { name: "berth.thread-woke"; value: { from: "snapshot" | "archive" } }
  | { name: "berth.compacted"; value: object }
  | { name: "sandbox.file"; value: { type: "create" | "change" | "delete"; path: string } }
  | { name: "file.changed"; value: { diff: string } };

/** Other types and names arrive too. A client ignores those that it does not know. */
export type RunEvent = {
  timestamp: number;
  subagentRunId?: string;
  metadata?: { berth?: { host?: boolean; cut?: Cut } };
} & (
  | { type: "TEXT_MESSAGE_START" | "TEXT_MESSAGE_END"; messageId: string }
  | { type: "REASONING_MESSAGE_START" | "REASONING_MESSAGE_END"; messageId: string }
  | { type: "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT"; messageId: string; delta: string }
  | { type: "TOOL_CALL_START"; toolCallId: string; toolCallName: string }
  | { type: "TOOL_CALL_ARGS"; toolCallId: string; delta: string }
  | { type: "TOOL_CALL_END"; toolCallId: string }
  | { type: "TOOL_CALL_RESULT"; toolCallId: string; content: string; state?: "output-error" }
  | { type: "STEP_STARTED" | "STEP_FINISHED"; stepName: string }
  | { type: "SUBAGENT_STARTED"; name: string; description: string }
  | { type: "SUBAGENT_ERROR"; message: string }
  | ({ type: "CUSTOM" } & CustomEvent)
  | { type: "RUN_FINISHED"; outcome?: { type: string }; usage?: Usage[] }
  | { type: "RUN_ERROR"; message: string; code?: string; usage?: Usage[] }
);

export type Frame = { seq: number; chunk: RunEvent } | { type: "status"; record: RunRecord };
