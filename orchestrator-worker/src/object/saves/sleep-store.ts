import type { Notice } from "../../api/events.ts";
import type { ObjectStorage } from "../../platform/storage.ts";
import type { SaveHistory } from "../lease/keeper.ts";

/** What a thread can be woken from. It has a snapshot, an archive or both. */
export interface Save {
  /** What the thread is called inside the snapshot and the archive. For a fork, that is its origin's id. */
  threadId: string;
  savedAt: number;
  snapshot?: { id: string; imageRef: string };
  /** It is from an earlier save if only the snapshot could be made. */
  archive?: { name: string; savedAt: number };
}

export interface Waking {
  /** The lease's `creation`. */
  creation: string;
  from: "snapshot" | "image";
  since: number;
}

/** All that is stored of a thread's sleep. */
export interface SleepState {
  save?: Save;
  /** Why work since that save is gone, until the thread wakes. */
  loss?: string;
  /** What a waking lease's container was started from, so that a wake can carry on after a reset. */
  waking?: Waking;
  /** The run that the end of a lease cut short. Until a save has cancelled it, berthd may still be running it. */
  strayRunId?: string;
  /** Events for the next run. */
  notices: Notice[];
}

/** What a wake could restore. */
export type Restored = Extract<Notice, { name: "berth.thread-woke" }>["value"];

/** berthd's limit for one run. */
const maxNotices = 16;

/** Reads and writes a thread's `SleepState`. */
export class SleepStore implements SaveHistory {
  constructor(private readonly storage: ObjectStorage) {}

  get state(): SleepState {
    return this.storage.get("sleep") ?? { notices: [] };
  }

  get savedAt(): number | undefined {
    return this.state.save?.savedAt;
  }

  change(changed: Partial<SleepState>): void {
    this.storage.put("sleep", { ...this.state, ...changed });
  }

  discard(): void {
    this.storage.delete("sleep");
  }

  noteLoss(loss: string): void {
    this.change({ loss });
  }

  /** Turns a finished wake into notices for the next run. Earlier losses that no run has reported are kept. */
  noteWoke(restored: Restored | undefined): void {
    const { save, loss, notices: earlier } = this.state;
    const restoredLatest = restored?.savedAt === save?.savedAt;
    const reason = restoredLatest ? loss : "what was last saved can no longer be restored";
    const notices: Notice[] = earlier.filter(({ name }) => name === "berth.workspace-lost");
    if (reason) notices.push({ name: "berth.workspace-lost", value: { reason, savedAt: restored?.savedAt } });
    if (restored) notices.push({ name: "berth.thread-woke", value: restored });
    this.change({ save: restored ? save : undefined, loss: undefined, notices: notices.slice(-maxNotices) });
  }

  /** Drops the notices once a run's log has them. They follow its first event. */
  noteLogged(lastSeqBefore: number, lastSeq: number): void {
    if (lastSeqBefore >= maxNotices) return;
    const { length } = this.state.notices;
    if (length > 0 && length <= lastSeq) this.change({ notices: [] });
  }
}
