import type { Timings } from "../../api/limits.ts";
import { bodyFrom, messageOf, Refusal, refusalFrom } from "../../api/refusal.ts";
import type { Machine } from "../../platform/container.ts";
import type { Store } from "../../platform/store.ts";
import { persist, within } from "../../support/waiting.ts";
import type { Keeper } from "../lease/lease.ts";
import type { LeaseRecord } from "../lease/record.ts";
import type { Artifacts } from "./artifacts.ts";

/** What a thread can be woken from. It has a snapshot, an archive or both. */
export interface Save {
  /** What the thread is called inside them. For a fork, that is its origin's id. */
  threadId: string;
  savedAt: number;
  snapshot?: { id: string; imageRef: string };
  /** It is an earlier save's if only the snapshot could be made. */
  archive?: { name: string; savedAt: number };
}

/** All that is stored of a thread's sleep. */
export interface SleepState {
  save?: Save;
  /** Why work since that save is gone, until the thread wakes. */
  loss?: string;
  /** What the container of a lease was started from, which nothing else would tell after a reset. */
  waking?: { creation: string; from: "snapshot" | "image"; since: number };
  /** The run that the end of a lease cut short. Until a save has cancelled it, berthd may be going on with it. */
  strayRunId?: string;
  /** Events for the next run. */
  notices: { name: string; value: object }[];
}

const archives = "archives/";
const snapshotAttempts = 3;
const transferAttempts = 4;
const transferRetryMs = 100;
const snapshotLifeMs = 30 * 24 * 3600 * 1000;
const importPatienceMs = 30 * 60_000;
const mostNotices = 16;

const threadPath = (threadId: string, action: string, query: Record<string, string>) =>
  `/threads/${encodeURIComponent(threadId)}/${action}?${new URLSearchParams(query)}`;

/** Saves a thread before its container goes, and brings it back in the next. It only moves berthd's bytes. */
export class Saves implements Keeper {
  #latest: Promise<void> | undefined;
  #notBegun: Promise<void> | undefined;
  #checkpointing: Promise<void> | undefined;

  constructor(
    private readonly storage: DurableObjectStorage,
    private readonly machine: Machine,
    private readonly store: Store,
    private readonly artifacts: Artifacts,
    private readonly timings: Timings,
  ) {}

  get state(): SleepState {
    return this.storage.kv.get("sleep") ?? { notices: [] };
  }

  change(changed: Partial<SleepState>): void {
    this.storage.kv.put("sleep", { ...this.state, ...changed });
  }

  get savedAt(): number | undefined {
    return this.state.save?.savedAt;
  }

  /** Drops the notices once a run's log has them. They follow its first event. */
  noteLogged(lastSeqBefore: number, lastSeq: number): void {
    if (lastSeqBefore >= mostNotices) return;
    const { length } = this.state.notices;
    if (length > 0 && length <= lastSeq) this.change({ notices: [] });
  }

  /** Resolves when no save is in progress. */
  async settled(): Promise<void> {
    await this.#latest?.catch(() => {});
  }

  /**
   * Saves a thread that has no run in progress, or whose lease has ended. A save that has begun may miss the
   * caller's last change, so callers share the one after it.
   */
  save(lease: LeaseRecord, threadId: string): Promise<void> {
    this.#notBegun ??= this.settled()
      .then(() => {
        this.#notBegun = undefined;
        return this.#save(lease, threadId);
      })
      .catch((error) => {
        throw new Refusal(503, "save_failed", `the thread is not saved, and keeps its container: ${messageOf(error)}`);
      });
    this.#latest = this.#notBegun;
    return this.#latest;
  }

  /** No run waits for this, and the agent is not stopped. So it holds what a crash would have left. */
  async checkpoint(lease: LeaseRecord, threadId: string): Promise<void> {
    await this.settled();
    if (lease.end) return;
    const savedAt = Date.now();
    this.#checkpointing = this.#snapshot(lease, 1).then((snapshot) => {
      // Once the lease has ended, the next may be waking from the save before.
      if (snapshot && !lease.end) this.#keepSnapshot({ threadId, savedAt, snapshot });
    });
    await this.#checkpointing;
  }

  async drain(lease: LeaseRecord): Promise<void> {
    await this.settled();
    // An explicit lease is saved only to be forked, and never wakes.
    if (!lease.threadId && this.state.save) await this.store.clear(archives);
    if (lease.unsaved && lease.threadId) {
      try {
        if (!this.machine.running) this.lose("the container stopped before the thread could be saved");
        else if (lease.end?.code === "berthd_unreachable") await this.#salvage(lease, lease.threadId, lease.end.reason);
        else await this.save(lease, lease.threadId);
      } catch (error) {
        if (!overdue(lease, this.timings.giveUpSaveMs)) throw error;
        this.lose(`saving failed for ${this.timings.giveUpSaveMs / 1000} s (${messageOf(error)})`);
      }
    }
    await this.artifacts.lastChance(lease);
  }

  async reclaim(lease: LeaseRecord, abandoned: AbortSignal): Promise<void> {
    await this.machine.rejoin(abandoned);
    const { strayRunId } = this.state;
    if (abandoned.aborted || strayRunId === undefined) return;
    await this.#command(lease, `/runs/${encodeURIComponent(strayRunId)}/cancel`, "run_not_found", abandoned);
    await this.artifacts.collect(lease);
  }

  lose(loss: string): void {
    this.change({ loss });
  }

  discard(): void {
    this.storage.kv.delete("sleep");
  }

  async #save(lease: LeaseRecord, threadId: string): Promise<void> {
    await this.machine.keepAwake();
    const savedAt = Date.now();
    // The export comes first, because it makes the agent exit and so put its whole session on the disk.
    const exported = await this.#export(lease, threadId).catch((error) => {
      if (!overdue(lease, this.timings.archivePatienceMs)) throw error;
    });
    await this.artifacts.collect(lease);
    const snapshot = await this.#snapshot(lease);
    if (!exported && !snapshot) throw new Error("neither an archive nor a snapshot could be made");
    const archive = exported ? { name: exported, savedAt } : this.state.save?.archive;
    this.change({ save: { threadId, savedAt, snapshot, archive } });
    await this.storage.sync();
    await this.store.clear(archives, archive?.name).catch(console.warn); // the next save tries again
  }

  /** Without berthd there is no archive, and no stopping the agent. So the container goes even if this fails. */
  async #salvage(lease: LeaseRecord, threadId: string, reason: string): Promise<void> {
    const savedAt = Date.now();
    const snapshot = await this.#snapshot(lease);
    if (snapshot) this.#keepSnapshot({ threadId, savedAt, snapshot });
    else this.lose(reason);
  }

  #keepSnapshot(save: Save): void {
    this.change({ save: { ...save, archive: this.state.save?.archive } });
  }

  async #export({ token, workdir, end }: LeaseRecord, threadId: string): Promise<string> {
    const path = threadPath(threadId, "export", { workdir, cancel: String(end !== undefined) });
    const name = `${archives}${crypto.randomUUID()}.tar.gz`;
    await this.#persist(async () => {
      const response = await within(this.timings.readyMs, (signal) =>
        this.machine.fetch(token, path, { method: "POST", signal }),
      );
      await this.store.put(name, await bodyFrom(response));
    });
    return name;
  }

  /** Repeats an exchange with berthd, so that one dropped connection does not decide a thread's fate. */
  #persist<Result>(exchange: () => Promise<Result>, abandoned?: AbortSignal): Promise<Result> {
    const worthRepeating = () => !abandoned?.aborted && this.machine.running;
    return persist({ attempts: transferAttempts, pauseMs: transferRetryMs, worthRepeating }, exchange);
  }

  #command({ token }: LeaseRecord, path: string, harmlessCode: string, abandoned: AbortSignal): Promise<void> {
    const send = async (late: AbortSignal) => {
      const signal = AbortSignal.any([late, abandoned]);
      await expect(await this.machine.fetch(token, path, { method: "POST", signal }), harmlessCode);
    };
    return this.#persist(() => within(this.timings.silenceMs, send), abandoned);
  }

  async #snapshot({ imageRef }: LeaseRecord, attempts = snapshotAttempts): Promise<Save["snapshot"]> {
    const { snapshotRetryMs, readyMs } = this.timings;
    await this.#checkpointing;
    const made = await persist({ attempts, pauseMs: snapshotRetryMs, worthRepeating: () => this.machine.running }, () =>
      within(readyMs, () => this.machine.snapshot(undefined)),
    ).catch(console.warn);
    return made ? { id: made.id, imageRef } : undefined;
  }

  async wake(lease: LeaseRecord, threadId: string, abandoned: AbortSignal): Promise<void> {
    const { save, waking } = this.state;
    const usable = save?.snapshot?.imageRef === lease.imageRef && Date.now() < save.savedAt + snapshotLifeMs;
    let way = waking?.creation === lease.creation ? waking : await this.#begin(lease, usable ? "snapshot" : "image");
    if (save && way.from === "snapshot") {
      try {
        await this.machine.start({ ...lease, snapshotId: save.snapshot?.id }, way.since, abandoned);
        if (abandoned.aborted) return;
        await this.#adopt(lease, threadId, save, abandoned);
        return this.#woke({ from: "snapshot", savedAt: save.savedAt });
      } catch (error) {
        if (abandoned.aborted) return;
        console.warn(`the snapshot cannot be used: ${messageOf(error)}`);
        await this.machine.destroy();
        way = await this.#begin(lease, "image");
      }
    }
    await this.machine.start(lease, way.since, abandoned);
    if (abandoned.aborted) return;
    const { archive } = save ?? {};
    const imported =
      archive && (await this.#persist(() => this.#import(lease, threadId, archive.name, abandoned), abandoned));
    this.#woke(imported ? { from: "archive", savedAt: archive.savedAt } : undefined);
  }

  async #begin({ creation }: LeaseRecord, from: "snapshot" | "image") {
    const waking = { creation, from, since: Date.now() };
    this.change({ waking });
    await this.storage.sync();
    return waking;
  }

  async #adopt(lease: LeaseRecord, threadId: string, save: Save, abandoned: AbortSignal): Promise<void> {
    if (save.threadId === threadId) return;
    const path = threadPath(threadId, "adopt", { from: save.threadId });
    await this.#command(lease, path, "thread_not_found", abandoned); // it has files, and has had no run
  }

  /** Reports whether the archive was there. Any other failure leaves it for another try. */
  async #import({ token }: LeaseRecord, threadId: string, name: string, abandoned: AbortSignal): Promise<boolean> {
    const object = await this.store.get(name);
    if (!object) return false;
    const path = threadPath(threadId, "import", { replace: "true" });
    await within(importPatienceMs, async (late) => {
      const init = { method: "POST", body: object.body, signal: AbortSignal.any([late, abandoned]) };
      await expect(await this.machine.fetch(token, path, init), "thread_exists"); // an earlier attempt arrived
    });
    return true;
  }

  #woke(restored: { from: string; savedAt: number } | undefined): void {
    const { save, loss, notices } = this.state;
    const reason = restored?.savedAt === save?.savedAt ? loss : "what was last saved can no longer be restored";
    const news = [
      ...(reason ? [{ name: "berth.workspace-lost", value: { reason, savedAt: restored?.savedAt } }] : []),
      ...(restored ? [{ name: "berth.thread-woke", value: restored }] : []),
    ];
    const untold = notices.filter(({ name }) => name === "berth.workspace-lost");
    this.change({ save: restored && save, loss: undefined, notices: [...untold, ...news].slice(-mostNotices) });
  }
}

function overdue({ end }: LeaseRecord, ms: number): boolean {
  return end !== undefined && Date.now() > end.at + ms;
}

async function expect(response: Response, harmlessCode: string): Promise<void> {
  if (response.ok) return response.body?.cancel();
  const refusal = await refusalFrom(response);
  if (refusal.code !== harmlessCode) throw refusal;
}
