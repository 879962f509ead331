import type { Timings } from "../../app/timings.ts";
import { refusalFrom } from "../../http/responses.ts";
import type { LeaseContainer } from "../../platform/container.ts";
import type { ObjectStorage } from "../../platform/storage.ts";
import type { Store } from "../../platform/store.ts";
import { messageOf } from "../../support/errors.ts";
import { within } from "../../support/waiting.ts";
import type { Waker } from "../lease/keeper.ts";
import type { LeaseRecord } from "../lease/record.ts";
import type { Artifacts } from "./artifacts.ts";
import { retryExchange, threadPath } from "./berthd.ts";
import type { Restored, Save, SleepStore, Waking } from "./sleep-store.ts";

const snapshotLifeMs = 30 * 24 * 3600 * 1000;
const importTimeoutMs = 30 * 60_000;

/** Brings a thread back in a new lease: from its snapshot if that can be used, and otherwise from its archive. */
export class Wakes implements Waker {
  constructor(
    private readonly storage: ObjectStorage,
    private readonly container: LeaseContainer,
    private readonly store: Store,
    private readonly sleepStore: SleepStore,
    private readonly artifacts: Artifacts,
    private readonly timings: Timings,
  ) {}

  async wake(lease: LeaseRecord, threadId: string, abandoned: AbortSignal): Promise<void> {
    const { save } = this.sleepStore.state;
    let { waking } = this.sleepStore.state;
    if (waking?.creation !== lease.creation) {
      waking = await this.#begin(lease, hasUsableSnapshot(save, lease) ? "snapshot" : "image");
    }
    if (save && waking.from === "snapshot") {
      try {
        await this.container.start({ ...lease, snapshotId: save.snapshot?.id }, waking.since, abandoned);
        if (abandoned.aborted) return;
        await this.#adopt(lease, threadId, save, abandoned);
        this.sleepStore.noteWoke({ from: "snapshot", savedAt: save.savedAt });
        return;
      } catch (error) {
        if (abandoned.aborted) return;
        console.warn(`the snapshot cannot be used: ${messageOf(error)}`);
        await this.container.destroy();
        waking = await this.#begin(lease, "image");
      }
    }
    await this.container.start(lease, waking.since, abandoned);
    if (abandoned.aborted) return;
    const restored = await this.#restoreArchive(lease, threadId, save?.archive, abandoned);
    this.sleepStore.noteWoke(restored);
  }

  async reclaim(lease: LeaseRecord, abandoned: AbortSignal): Promise<void> {
    await this.container.rejoin(abandoned);
    const { strayRunId } = this.sleepStore.state;
    if (abandoned.aborted || strayRunId === undefined) return;
    await this.#post(lease, `/runs/${encodeURIComponent(strayRunId)}/cancel`, "run_not_found", abandoned);
    await this.artifacts.collect(lease);
  }

  async #begin({ creation }: LeaseRecord, from: Waking["from"]): Promise<Waking> {
    const waking = { creation, from, since: Date.now() };
    this.sleepStore.change({ waking });
    await this.storage.sync();
    return waking;
  }

  /** Renames the thread inside a snapshot that was made of a fork's origin. */
  async #adopt(lease: LeaseRecord, threadId: string, save: Save, abandoned: AbortSignal): Promise<void> {
    if (save.threadId === threadId) return;
    const path = threadPath(threadId, "adopt", { from: save.threadId });
    // berthd does not know an origin that has files and has had no run.
    await this.#post(lease, path, "thread_not_found", abandoned);
  }

  /** Returns nothing if there is no archive. Any other failure throws, and leaves the archive for the next wake. */
  async #restoreArchive(
    { token }: LeaseRecord,
    threadId: string,
    archive: Save["archive"],
    abandoned: AbortSignal,
  ): Promise<Restored | undefined> {
    if (!archive) return undefined;
    const path = threadPath(threadId, "import", { replace: "true" });
    const send = async (): Promise<Restored | undefined> => {
      const body = await this.store.get(archive.name);
      if (!body) return undefined;
      await within(importTimeoutMs, async (timeout) => {
        const signal = AbortSignal.any([timeout, abandoned]);
        const response = await this.container.fetch(token, path, { method: "POST", body, signal });
        await expectSuccess(response, "thread_exists"); // an earlier attempt arrived
      });
      return { from: "archive", savedAt: archive.savedAt };
    };
    return retryExchange(this.container, send, abandoned);
  }

  #post({ token }: LeaseRecord, path: string, harmlessCode: string, abandoned: AbortSignal): Promise<void> {
    const send = async (timeout: AbortSignal) => {
      const signal = AbortSignal.any([timeout, abandoned]);
      const response = await this.container.fetch(token, path, { method: "POST", signal });
      await expectSuccess(response, harmlessCode);
    };
    return retryExchange(this.container, () => within(this.timings.silenceMs, send), abandoned);
  }
}

function hasUsableSnapshot(save: Save | undefined, lease: LeaseRecord): boolean {
  return save?.snapshot?.imageRef === lease.imageRef && Date.now() < save.savedAt + snapshotLifeMs;
}

async function expectSuccess(response: Response, harmlessCode: string): Promise<void> {
  if (response.ok) return response.body?.cancel();
  const refusal = await refusalFrom(response);
  if (refusal.code !== harmlessCode) throw refusal;
}
