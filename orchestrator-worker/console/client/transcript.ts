import { appendText, joinText, type Piece } from "./pieces.ts";
import type { CustomEvent, Cut, ListedRun, Message, PlanItem, Question, RunEvent, Usage } from "./wire.ts";

/** Epoch milliseconds. What has no end is still going on. */
export interface Span {
  began: number;
  ended?: number;
}

interface Kinds {
  prompt: { text: string; delivery?: "steered" | "queued" | "dropped" };
  text: { pieces: Piece[] };
  reasoning: Span & { text: string };
  tool: Span & { name: string; host: boolean; args: string; result?: string; failed?: boolean; cut?: Cut };
  step: Span & { name: string; output: string };
  approval: { question: Question; answer?: { approved: boolean; reason?: string } };
  plan: { items: PlanItem[] };
  notice: { text: string; warning: boolean };
  end: Span & { cancelled: boolean; error?: { message: string; code?: string }; usage: Usage[]; agent: string };
}

/** One thing in the conversation. It never changes: an event replaces it. `nested` marks a subagent's work. */
export type Entry<Kind extends keyof Kinds = keyof Kinds> = {
  [K in Kind]: Kinds[K] & { kind: K; key: string; runId: string; nested: boolean };
}[Kind];

/** A run's events, folded into what a reader sees. */
export class Transcript {
  readonly entries: Entry[] = [];
  /** All that the thread had changed when this run ended. */
  diff?: { text: string; cut?: Cut };
  diffProblem?: string;
  /** The files that this run has touched so far. */
  readonly touched = new Map<string, "create" | "change" | "delete">();
  ended = false;

  readonly #run: ListedRun;
  /** The place in `entries` of each thing that has an id on the wire. */
  readonly #places = new Map<string, number>();
  #nested = false;

  constructor(run: ListedRun) {
    this.#run = run;
    this.#add("prompt", "", { text: run.prompt ?? "" });
  }

  apply(event: RunEvent): void {
    const { timestamp: now, metadata } = event;
    this.#nested = event.subagentRunId !== undefined;
    switch (event.type) {
      case "TEXT_MESSAGE_START":
        return this.#add("text", event.messageId, { pieces: [] });
      case "TEXT_MESSAGE_CONTENT":
        return this.#change("text", event.messageId, ({ pieces }) => ({ pieces: appendText(pieces, event.delta) }));
      case "REASONING_MESSAGE_START":
        return this.#add("reasoning", event.messageId, { began: now, text: "" });
      case "REASONING_MESSAGE_CONTENT":
        return this.#change("reasoning", event.messageId, ({ text }) => ({ text: text + event.delta }));
      case "REASONING_MESSAGE_END":
        return this.#change("reasoning", event.messageId, () => ({ ended: now }));
      case "TOOL_CALL_START": {
        const host = metadata?.berth?.host ?? false;
        return this.#add("tool", event.toolCallId, { began: now, name: event.toolCallName, host, args: "" });
      }
      case "TOOL_CALL_ARGS":
        return this.#change("tool", event.toolCallId, ({ args }) => ({ args: args + event.delta }));
      case "TOOL_CALL_END": // The arguments are complete, so the tool's own time begins here.
        return this.#change("tool", event.toolCallId, () => ({ began: now }));
      case "TOOL_CALL_RESULT": {
        const outcome = { result: event.content, failed: event.state === "output-error", cut: metadata?.berth?.cut };
        return this.#change("tool", event.toolCallId, () => ({ ...outcome, ended: now }));
      }
      case "STEP_STARTED":
        return this.#add("step", event.stepName, { began: now, name: event.stepName, output: "" });
      case "STEP_FINISHED":
        return this.#change("step", event.stepName, () => ({ ended: now }));
      case "SUBAGENT_STARTED":
        return this.#notice(`Subagent ${event.name}${event.description ? `: ${event.description}` : ""}`);
      case "SUBAGENT_ERROR":
        return this.#notice(`The subagent failed: ${event.message}`, true);
      case "CUSTOM":
        return this.#applyCustom(event, metadata?.berth?.cut);
      case "RUN_FINISHED":
        return this.#end(now, { cancelled: event.outcome?.type === "cancelled", usage: event.usage ?? [] });
      case "RUN_ERROR":
        return this.#end(now, { error: { message: event.message, code: event.code }, usage: event.usage ?? [] });
    }
  }

  #applyCustom({ name, value }: CustomEvent, cut: Cut | undefined): void {
    switch (name) {
      case "approval-requested":
        return this.#add("approval", value.approvalId, { question: value });
      case "berth.approval-resolved":
        return this.#change("approval", value.approvalId, () => ({ answer: value }));
      case "berth.message":
        return this.#add("prompt", value.id, { text: value.text, delivery: value.delivery });
      case "berth.message-dropped":
        return this.#change("prompt", value.id, () => ({ delivery: "dropped" }));
      case "berth.step-output":
        return this.#change("step", value.stepName, ({ output }) => ({ output: output + value.text }));
      case "berth.plan":
        if (!this.#places.has("plan ")) this.#add("plan", "", { items: [] });
        return this.#change("plan", "", () => ({ items: value.entries ?? [] }));
      case "berth.policy-denied":
        return this.#notice(`The policy denied this: ${value.title} (${value.reason})`, true);
      case "berth.model-retry":
        return this.#notice(`The model call failed, and will be repeated: ${value.reason}`, true);
      case "berth.session-lost":
        return this.#notice(`A new session took over, and was told the history: ${value.reason}`, true);
      case "berth.workspace-lost":
        return this.#notice(`Work in the workspace was lost: ${value.reason}`, true);
      case "berth.unreadable-line":
        return this.#notice(`The agent printed a line that could not be read: ${value.reason}`, true);
      case "berth.thread-woke":
        return this.#notice(`The thread woke from its ${value.from}.`);
      case "berth.compacted":
        return this.#notice("The agent summarised its context.");
      case "sandbox.file":
        this.touched.set(value.path, value.type);
        return;
      case "file.changed":
        this.diff = { text: value.diff, cut };
        return;
      case "berth.diff-unavailable":
        this.diffProblem = value.reason;
    }
  }

  /** Ends a transcript whose log the Worker will not serve. */
  abandon(message: string): void {
    if (!this.ended) this.#end(this.#run.startedAt, { error: { message, code: "log_unreadable" } });
  }

  /** This run's part of the history, which a caller sends again with each new run. */
  messages(): Message[] {
    const messages: Message[] = [];
    for (const entry of this.entries) {
      if (entry.kind === "prompt" && entry.delivery !== "dropped") messages.push({ role: "user", content: entry.text });
      if (entry.kind === "text" && !entry.nested) messages.push({ role: "assistant", content: joinText(entry.pieces) });
    }
    return messages.filter(({ content }) => content !== "");
  }

  #end(ended: number, outcome: Partial<Kinds["end"]>): void {
    const { startedAt: began, harness, model } = this.#run;
    const agent = [harness, model].filter(Boolean).join(" · ");
    this.#add("end", "", { began, ended, agent, cancelled: false, usage: [], ...outcome });
    this.ended = true;
  }

  #notice(text: string, warning = false): void {
    this.#add("notice", "", { text, warning });
  }

  #add<Kind extends keyof Kinds>(kind: Kind, id: string, fields: Kinds[Kind]): void {
    const { runId } = this.#run;
    const place = this.entries.length;
    this.#places.set(`${kind} ${id}`, place);
    this.entries.push({ ...fields, kind, key: `${place} ${runId}`, runId, nested: this.#nested } as Entry);
  }

  #change<Kind extends keyof Kinds>(kind: Kind, id: string, change: (old: Kinds[Kind]) => Partial<Kinds[Kind]>): void {
    const place = this.#places.get(`${kind} ${id}`) ?? -1;
    const old = this.entries[place];
    if (old) this.entries[place] = { ...old, ...change(old as Kinds[Kind]) };
  }
}
