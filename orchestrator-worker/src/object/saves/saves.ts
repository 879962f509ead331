import { Refusal } from "../../api/refusal.ts";
import type { Timings } from "../../app/timings.ts";
import { bodyFrom } from "../../http/responses.ts";
import type { LeaseContainer } from "../../platform/container.ts";
import type { ObjectStorage } from "../../platform/storage.ts";
import type { Store } from "../../platform/store.ts";
import { messageOf } from "../../support/errors.ts";
import { retry, within } from "../../support/waiting.ts";
import type { Saver } from "../lease/keeper.ts";
import type { LeaseRecord } from "../lease/record.ts";
import { isIn } from "../lease/state.ts";
import type { Artifacts } from "./artifacts.ts";
import { retryExchange, threadPath } from "./berthd.ts";
import type { Save, SleepStore } from "./sleep-store.ts";

const archives = "archives/";
const snapshotAttempts = 3;

/** Saves a thread before its container is destroyed: as berthd's archive in R2, and as a snapshot. */
export class Saves implements Saver {
  /** The save that was asked for last. */
  #latest: Promise<void> | undefined;
  /** That save, while it waits for the one before it. */
  #queued: Promise<void> | undefined;
  #checkpointing: Promise<void> | undefined;

  constructor(
    private readonly storage: ObjectStorage,
    private readonly container: LeaseContainer,
    private readonly store: Store,
    private readonly sleepStore: SleepStore,
    private readonly artifacts: Artifacts,
    private readonly timings: Timings,
  ) {}

  /** Resolves when no save is in progress. */
  async settled(): Promise<void> {
    await this.#latest?.catch(() => {});
  }

  /**
   * Saves a thread that has no run in progress, or whose lease has ended. A save that has begun may miss the
   * caller's last change, so callers share the one after it.
   */
  save(lease: LeaseRecord, threadId: string): Promise<void> {
    this.#queued ??= this.settled()
      .then(() => {
        this.#queued = undefined;
        return this.#save(lease, threadId);
      })
      .catch((error) => {
        throw new Refusal(503, "save_failed", `the thread is not saved, and keeps its container: ${messageOf(error)}`);
      });
    this.#latest = this.#queued;
    return this.#latest;
  }

  /** No run waits for a checkpoint, and the agent is not stopped. So the snapshot has what a crash would have left. */
  async checkpoint(lease: LeaseRecord, threadId: string): Promise<void> {
    await this.settled();
    if (lease.end) return;
    const savedAt = Date.now();
    this.#checkpointing = this.#snapshot(lease, 1).then((snapshot) => {
      // Once the lease has ended, the next lease may already be waking from the previous save.
      if (snapshot && !lease.end) this.#keepSnapshot({ threadId, savedAt, snapshot });
    });
    await this.#checkpointing;
  }

  async drain(lease: LeaseRecord): Promise<void> {
    await this.settled();
    // An explicit lease is saved only to be forked, and never wakes.
    if (!lease.threadId && this.sleepStore.state.save) await this.store.clear(archives);
    if (isIn(lease, "saving") && lease.threadId) await this.#saveEnded(lease, lease.threadId);
    await this.artifacts.collectBeforeDestroy(lease);
  }

  async #saveEnded(lease: LeaseRecord, threadId: string): Promise<void> {
    const { giveUpSaveMs } = this.timings;
    try {
      if (!this.container.running) this.sleepStore.noteLoss("the container stopped before the thread could be saved");
      else if (lease.end?.code === "berthd_unreachable") await this.#salvage(lease, threadId, lease.end.reason);
      else await this.save(lease, threadId);
    } catch (error) {
      if (!endedLongerAgo(lease, giveUpSaveMs)) throw error;
      this.sleepStore.noteLoss(`saving failed for ${giveUpSaveMs / 1000} s (${messageOf(error)})`);
    }
  }

  async #save(lease: LeaseRecord, threadId: string): Promise<void> {
    await this.container.keepAwake();
    const savedAt = Date.now();
    // The export comes first, because it makes the agent exit and so put its whole session on the disk.
    const exported = await this.#export(lease, threadId).catch((error) => {
      if (!endedLongerAgo(lease, this.timings.archivePatienceMs)) throw error;
    });
    await this.artifacts.collect(lease);
    const snapshot = await this.#snapshot(lease);
    if (!exported && !snapshot) throw new Error("neither an archive nor a snapshot could be made");
    const archive = exported ? { name: exported, savedAt } : this.sleepStore.state.save?.archive;
    this.sleepStore.change({ save: { threadId, savedAt, snapshot, archive } });
    await this.storage.sync();
    await this.store.clear(archives, archive?.name).catch(console.warn); // the next save tries again
  }

  /** Without berthd there is no archive, and the agent cannot be stopped. So even a failure lets the container go. */
  async #salvage(lease: LeaseRecord, threadId: string, reason: string): Promise<void> {
    const savedAt = Date.now();
    const snapshot = await this.#snapshot(lease);
    if (snapshot) this.#keepSnapshot({ threadId, savedAt, snapshot });
    else this.sleepStore.noteLoss(reason);
  }

  #keepSnapshot(save: Save): void {
    this.sleepStore.change({ save: { ...save, archive: this.sleepStore.state.save?.archive } });
  }

  /** Returns the archive's name in the store. */
  async #export({ token, workdir, end }: LeaseRecord, threadId: string): Promise<string> {
    const path = threadPath(threadId, "export", { workdir, cancel: String(end !== undefined) });
    const name = `${archives}${crypto.randomUUID()}.tar.gz`;
    await retryExchange(this.container, async () => {
      const response = await within(this.timings.readyMs, (signal) =>
        this.container.fetch(token, path, { method: "POST", signal }),
      );
      await this.store.put(name, await bodyFrom(response));
    });
    return name;
  }

  /** Logs a failure, and returns nothing for it. */
  async #snapshot({ imageRef }: LeaseRecord, attempts = snapshotAttempts): Promise<Save["snapshot"]> {
    const { snapshotRetryMs, readyMs } = this.timings;
    await this.#checkpointing;
    const policy = { attempts, pauseMs: snapshotRetryMs, worthRepeating: () => this.container.running };
    const attempt = () => within(readyMs, () => this.container.snapshot(undefined));
    const made = await retry(policy, attempt).catch(console.warn);
    return made ? { id: made.id, imageRef } : undefined;
  }
}

function endedLongerAgo({ end }: LeaseRecord, ms: number): boolean {
  return end !== undefined && Date.now() > end.at + ms;
}
