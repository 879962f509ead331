import type { Artifacts } from "./artifacts.ts";
import type { Keeper } from "./lease.ts";
import type { LeaseRecord } from "./lease-record.ts";
import type { Timings } from "./limits.ts";
import type { Machine } from "./machine.ts";
import { bodyFrom, messageOf, Refusal, refusalFrom } from "./refusal.ts";
import type { Store } from "./store.ts";
import { pause, within } from "./waiting.ts";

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
  /** Events for the next run. */
  notices: { name: string; value: object }[];
}

const archives = "archives/";
const snapshotAttempts = 3;
const snapshotLifeMs = 30 * 24 * 3600 * 1000;
const importPatienceMs = 30 * 60_000;
const mostNotices = 16;

const threadPath = (threadId: string, action: string, query: Record<string, string>) =>
  `/threads/${encodeURIComponent(threadId)}/${action}?${new URLSearchParams(query)}`;

/** Saves a thread before its container goes, and brings it back in the next. It only moves berthd's bytes. */
export class Saves implements Keeper {
  #saving: Promise<void> | undefined;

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

  /** Resolves when no save is in progress. */
  async settled(): Promise<void> {
    await this.#saving?.catch(() => {});
  }

  /** Saves a thread that has no run in progress, or whose lease has ended. Callers share a save in progress. */
  save(lease: LeaseRecord, threadId: string): Promise<void> {
    this.#saving ??= this.#save(lease, threadId)
      .catch((error) => {
        throw new Refusal(503, "save_failed", `the thread is not saved, and keeps its container: ${messageOf(error)}`);
      })
      .finally(() => {
        this.#saving = undefined;
      });
    return this.#saving;
  }

  async drain(lease: LeaseRecord): Promise<void> {
    await this.settled();
    if (lease.unsaved && lease.threadId) {
      try {
        if (!this.machine.running) this.lose("the container stopped before the thread could be saved");
        else await this.save(lease, lease.threadId);
      } catch (error) {
        if (!overdue(lease, this.timings.giveUpSaveMs)) throw error;
        this.lose(`saving failed for ${this.timings.giveUpSaveMs / 1000} s (${messageOf(error)})`);
      }
    }
    await this.artifacts.lastChance(lease);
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

  async #export({ token, workdir, end }: LeaseRecord, threadId: string): Promise<string> {
    const path = threadPath(threadId, "export", { workdir, cancel: String(end !== undefined) });
    const response = await within(this.timings.readyMs, (signal) =>
      this.machine.fetch(token, path, { method: "POST", signal }),
    );
    const name = `${archives}${crypto.randomUUID()}.tar.gz`;
    await this.store.put(name, await bodyFrom(response));
    return name;
  }

  async #snapshot({ imageRef }: LeaseRecord): Promise<Save["snapshot"]> {
    for (let attempt = 1; attempt <= snapshotAttempts; attempt++) {
      if (attempt > 1) await pause(this.timings.snapshotRetryMs);
      const snapshot = await within(this.timings.readyMs, () => this.machine.snapshot(undefined)).catch(console.warn);
      if (snapshot) return { id: snapshot.id, imageRef };
    }
    return undefined;
  }

  async wake(lease: LeaseRecord, threadId: string, abandoned: AbortSignal): Promise<void> {
    const { save, waking } = this.state;
    const usable = save?.snapshot?.imageRef === lease.imageRef && Date.now() < save.savedAt + snapshotLifeMs;
    let way = waking?.creation === lease.creation ? waking : await this.#begin(lease, usable ? "snapshot" : "image");
    if (save && way.from === "snapshot") {
      try {
        await this.machine.start({ ...lease, snapshotId: save.snapshot?.id }, way.since, abandoned);
        if (abandoned.aborted) return;
        await this.#adopt(lease, threadId, save);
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
    const imported = archive && (await this.#import(lease, threadId, archive.name, abandoned));
    this.#woke(imported ? { from: "archive", savedAt: archive.savedAt } : undefined);
  }

  async #begin({ creation }: LeaseRecord, from: "snapshot" | "image") {
    const waking = { creation, from, since: Date.now() };
    this.change({ waking });
    await this.storage.sync();
    return waking;
  }

  async #adopt({ token }: LeaseRecord, threadId: string, save: Save): Promise<void> {
    if (save.threadId === threadId) return;
    const path = threadPath(threadId, "adopt", { from: save.threadId });
    const response = await within(this.timings.silenceMs, () => this.machine.fetch(token, path, { method: "POST" }));
    await expect(response, "thread_not_found"); // it has files, and has had no run
  }

  /** Reports whether the archive was there. Any other failure leaves it for another try. */
  async #import({ token }: LeaseRecord, threadId: string, name: string, signal: AbortSignal): Promise<boolean> {
    const object = await this.store.get(name);
    if (!object) return false;
    const path = threadPath(threadId, "import", { replace: "true" });
    const init = { method: "POST", body: object.body, signal };
    const response = await within(importPatienceMs, () => this.machine.fetch(token, path, init));
    await expect(response, "thread_exists"); // it arrived before a reset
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
