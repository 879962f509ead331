import * as z from "zod";
import { ActiveRun, configure, type RunState, type Surroundings } from "./active-run.ts";
import type { RunInfo } from "./app.ts";
import { parse, readJson } from "./bodies.ts";
import { limits } from "./limits.ts";
import { invalid, Refusal } from "./refusal.ts";
import { freeId } from "./requests.ts";
import { leaseSettingsOf } from "./run-config.ts";
import { tokenOf } from "./tokens.ts";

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
export class Thread<Env> {
  #latest: ActiveRun<Env> | undefined;

  constructor(private readonly parts: Surroundings<Env>) {
    const state = parts.storage.kv.get<RunState>("run");
    if (state) this.#latest = new ActiveRun(parts, state);
    parts.lease.onEnd = (code, message) => this.#latest?.close({ code, message });
  }

  resume(): void {
    void this.active()?.drive();
  }

  /** The run in progress, if there is one and it has that id. */
  active(runId?: string): ActiveRun<Env> | undefined {
    const run = this.#latest;
    return run && !run.over && (runId === undefined || runId === run.info.runId) ? run : undefined;
  }

  /** Two ids lead to one Durable Object if one is the other's hash. The first to run owns it. */
  checkOwner(threadId: string): void {
    const owner = this.parts.log.newestFirst(1)[0]?.threadId ?? threadId;
    if (owner !== threadId) throw new Refusal(409, "thread_conflict", "this id names the lease of another thread");
  }

  async start({ info, leaseId, toolExecUrl, messages }: NewRun): Promise<void> {
    const { lease, log, scratch, storage } = this.parts;
    if (log.find(info.runId)) return;
    const config = await configure(this.parts, info);
    // From here on nothing is awaited, so the run and its lease are stored together.
    this.checkOwner(info.threadId);
    if (log.find(info.runId)) return;
    lease.check();
    const busy = this.active()?.info.runId;
    if (busy)
      throw new Refusal(409, "thread_busy", "the thread has a run in progress; wait for it or cancel it", {
        runId: busy,
      });
    const { owner, end } = lease.record ?? {};
    if (owner === "client" && end)
      throw new Refusal(410, end.code, `${end.reason}; create it again, or delete the thread`);
    if (!lease.live)
      lease.open({ ...leaseSettingsOf(config), id: leaseId, creation: crypto.randomUUID(), owner: "thread" });
    const state: RunState = { info, toolExecUrl, tokenHashes: [], cancelling: false };
    storage.transactionSync(() => {
      log.add(info.runId, info.threadId);
      scratch.put("messages", JSON.stringify(messages));
      storage.kv.put("run", state);
    });
    this.#latest = new ActiveRun(this.parts, state, config);
    this.resume();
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
    return run.calls.call(tool, args ?? {}, {
      env: this.parts.env,
      run: run.info,
      idempotencyKey: key ?? crypto.randomUUID(),
    });
  }

  describe(threadId: string) {
    const { lease, log } = this.parts;
    lease.check();
    if (!lease.record) throw new Refusal(404, "thread_not_found", "there is no such thread");
    const { id: leaseId, workdir } = lease.record;
    return { threadId, state: lease.live ? "awake" : "asleep", leaseId, workdir, runs: log.newestFirst() };
  }

  async delete(): Promise<void> {
    await this.parts.lease.forget();
    this.parts.log.clear();
  }
}
