import * as z from "zod";
import { freeId, type LeaseSettings } from "../../api/leases.ts";
import { limits } from "../../api/limits.ts";
import { invalid, messageOf, Refusal } from "../../api/refusal.ts";
import type { BerthEnv, RunConfig, RunInfo } from "../../app/app.ts";
import { parse, readJson } from "../../http/bodies.ts";
import { tokenOf } from "../../support/tokens.ts";
import type { ThreadTools } from "../../tools/tool.ts";
import { describeLease, type LeaseRecord, settingsOf } from "../lease/record.ts";
import { ActiveRun, collectArtifacts, configure, type RunState, type Surroundings } from "../run/active-run.ts";
import { leaseSettingsOf } from "../run/config.ts";
import { becomeFork, type NewFork, offerOrigin, undoFork } from "./fork.ts";
import { markUnfinished, unfinished } from "./unfinished.ts";

/** A run that the gateway has checked and admitted. */
export interface NewRun {
  info: RunInfo;
  leaseId: string;
  toolExecUrl: string;
  messages: unknown[];
}

const toolCall = z.object({ name: z.string(), args: z.unknown().optional() });
const keyHeader = z.object({ "Idempotency-Key": freeId.nullable() });

/** A conversation: one active run at a time, on a lease that it starts or finds. */
export class Thread<Env extends BerthEnv> {
  #latest: ActiveRun<Env> | undefined;
  /** A deletion, or the copying for a fork. Nothing else may begin meanwhile. */
  #upheaval: Promise<void> | undefined;

  constructor(private readonly parts: Surroundings<Env>) {
    const state = parts.storage.kv.get<RunState>("run");
    if (state) this.#latest = new ActiveRun(parts, state);
    parts.lease.onEnd = (code, message) => {
      const run = this.active();
      if (run) parts.saves.change({ strayRunId: run.info.runId });
      run?.close({ code, message });
    };
    parts.lease.alarmWanted = () => unfinished(parts.storage) !== undefined;
  }

  resume(): void {
    void this.active()?.drive();
    collectArtifacts(this.parts);
    void this.tidy();
  }

  /** Deals with a fork or a deletion that was left unfinished. */
  async tidy(): Promise<void> {
    if (!this.#upheaval) await this.whenFree(() => {}).catch((error) => console.warn(messageOf(error)));
  }

  /** Begins `work` at a moment when no fork or deletion is under way or unfinished. */
  async whenFree<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    for (;;) {
      if (this.#upheaval) await this.#upheaval.catch(() => {});
      else if (unfinished(this.parts.storage) === "fork") await this.#occupy(undoFork(this.parts));
      else if (unfinished(this.parts.storage) === "deletion") await this.#occupy(this.#erase());
      else return work();
    }
  }

  #occupy(work: Promise<void>): Promise<void> {
    this.#upheaval = work.finally(() => {
      this.#upheaval = undefined;
    });
    return this.#upheaval;
  }

  /** The run in progress, if there is one and it has that id. */
  active(runId?: string): ActiveRun<Env> | undefined {
    const run = this.#latest;
    return run && !run.over && (runId === undefined || runId === run.info.runId) ? run : undefined;
  }

  /** Two ids lead to one Durable Object if one is the other's hash. The first to run owns it. */
  checkOwner(threadId: string): void {
    const owner = this.parts.lease.record?.threadId ?? this.parts.log.newestFirst(1)[0]?.threadId ?? threadId;
    if (owner !== threadId) throw new Refusal(409, "thread_conflict", "this id names the lease of another thread");
  }

  async start(run: NewRun): Promise<void> {
    if (await this.whenFree(() => this.parts.log.find(run.info.runId))) return;
    const config = await configure(this.parts, run.info);
    await this.whenFree(() => this.#begin(run, config));
  }

  /** Nothing is awaited, so the run and its lease are stored together. */
  #begin({ info, leaseId, toolExecUrl, messages }: NewRun, config: RunConfig<Env>): void {
    const { lease, log, saves, scratch, storage } = this.parts;
    this.checkOwner(info.threadId);
    if (log.find(info.runId)) return;
    this.#checkIdle();
    const before = lease.record;
    if (before) refuseEndedExplicit(before);
    if (!lease.live) {
      const kept = before && (before.unsaved || saves.state.save) ? settingsOf(before) : undefined;
      this.#open(leaseSettingsOf(config, kept), leaseId, info.threadId);
    }
    const state: RunState = { info, toolExecUrl, tokenHashes: [], cancelling: false };
    storage.transactionSync(() => {
      log.add(info.runId, info.threadId, {
        prompt: textOf(messages.at(-1)),
        harness: config.harness,
        model: config.model,
      });
      scratch.put("messages", JSON.stringify(messages));
      storage.kv.put("run", state);
    });
    this.#latest = new ActiveRun(this.parts, state, config);
    void this.#latest.drive();
  }

  #open(settings: LeaseSettings, id: string, threadId: string): void {
    this.parts.lease.open({ ...settings, id, threadId, creation: crypto.randomUUID() });
  }

  #checkIdle(): void {
    this.parts.lease.check();
    const runId = this.active()?.info.runId;
    if (runId)
      throw new Refusal(409, "thread_busy", "the thread has a run in progress; wait for it or cancel it", { runId });
  }

  async toolExec(runId: string, request: Request): Promise<Response> {
    const run = this.active(runId);
    if (!run || !(await run.admits(tokenOf(request) ?? ""))) {
      throw new Refusal(401, "unauthorized", "send the tool-exec token of a run that is in progress");
    }
    const key = parse(keyHeader, { "Idempotency-Key": request.headers.get("Idempotency-Key") })["Idempotency-Key"];
    if (request.method === "DELETE") {
      if (!key) throw invalid("Idempotency-Key: is required, to name the call");
      run.calls.cancel(key);
      return new Response(null, { status: 204 });
    }
    const { name, args } = parse(toolCall, await readJson(request, limits.body));
    const tool = (await run.configuration()).tools?.find((tool) => tool.name === name);
    if (!tool) throw new Refusal(404, "unknown_tool", `the run has no tool named ${name}`);
    const idempotencyKey = key ?? crypto.randomUUID();
    return run.calls.call(tool, args ?? {}, idempotencyKey, (signal) => ({
      env: this.parts.env,
      run: run.info,
      thread: this.#tools(runId, idempotencyKey, signal, new URL(request.url).port),
      signal,
      idempotencyKey,
    }));
  }

  #tools(runId: string, key: string, signal: AbortSignal, workerPort: string): ThreadTools {
    const { lease, artifacts, previews } = this.parts;
    return {
      saveArtifact: async (file) => artifacts.saveFile(await lease.ready(), runId, `${key} ${file.path}`, file, signal),
      exposePreview: (port) => previews.expose(port, workerPort),
    };
  }

  known(): Readonly<LeaseRecord> {
    const { lease } = this.parts;
    lease.check();
    if (!lease.record || unfinished(this.parts.storage) === "deletion")
      throw new Refusal(404, "thread_not_found", "there is no such thread");
    return lease.record;
  }

  describe(threadId: string, runs: number = limits.listedRuns) {
    const record = this.known();
    return {
      threadId,
      state: record.end ? "asleep" : "awake",
      leaseId: record.id,
      workdir: record.workdir,
      savedAt: this.parts.saves.savedAt,
      lease: describeLease(record, this.parts.lease.busy),
      runs: this.parts.log.newestFirst(runs),
    };
  }

  /** Answers once the thread is saved and its container is gone. */
  async sleep(threadId: string) {
    await this.whenFree(() => {
      refuseEndedExplicit(this.known());
      this.#checkIdle();
      return this.parts.lease.sleep(threadId);
    });
    return this.describe(threadId);
  }

  async wake(threadId: string) {
    await this.whenFree(() => {
      const record = this.known();
      refuseEndedExplicit(record);
      if (record.end) this.#open(settingsOf(record), record.id, threadId);
      return this.parts.lease.started();
    });
    return this.describe(threadId);
  }

  /** Readies the thread to be forked. It does not wait for a fork into this thread, which could be waiting for it. */
  async offer(threadId: string) {
    const release = this.known().end ? () => {} : this.parts.lease.hold();
    try {
      if (this.parts.lease.live) await this.parts.lease.ready();
      refuseEndedExplicit(this.known());
      this.#checkIdle();
      return await offerOrigin(this.parts, threadId);
    } finally {
      release();
    }
  }

  async forkFrom(fork: NewFork) {
    const { lease } = this.parts;
    await this.whenFree(async () => {
      if (!lease.record) return this.#occupy(becomeFork(this.parts, fork));
      if (lease.record.creation !== fork.creation)
        throw new Refusal(409, "thread_exists", "threadId: a thread or a lease has that id; choose another");
    });
    await lease.started();
    return this.describe(fork.threadId);
  }

  /** Once begun, a deletion is completed whatever becomes of this request. */
  delete(): Promise<void> {
    return this.whenFree(() => {
      markUnfinished(this.parts, "deletion");
      return this.#occupy(this.#erase());
    });
  }

  async #erase(): Promise<void> {
    const { lease, artifacts, store, storage } = this.parts;
    try {
      await lease.forget();
      await artifacts.settled();
      await store.clear();
      await storage.deleteAll();
    } catch (error) {
      throw new Refusal(
        503,
        "delete_failed",
        `the deletion is not complete, and will be tried again: ${messageOf(error)}`,
      );
    }
  }
}

function refuseEndedExplicit({ threadId, end }: LeaseRecord): void {
  if (end && !threadId) throw new Refusal(410, end.code, `${end.reason}; create it again, or delete the thread`);
}

/** The text of a message in any of the forms that berthd takes. */
function textOf(message: unknown): string {
  const { content } = message as { content?: unknown };
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content.flatMap((part) => (part?.type === "text" ? String(part.text ?? part.content ?? "") : [])).join("\n");
}
