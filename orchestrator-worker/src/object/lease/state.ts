import type { LeaseRecord, StoredState } from "./record.ts";

/**
 * Where a lease is in its life. A Durable Object has one container, so a new lease may first have to deal with
 * that of the previous lease.
 */
export type LeaseState =
  /** The previous lease's container holds unsaved work, and its save may still succeed. */
  | "inheriting"
  /** That save failed, so this lease carries on in the previous lease's container, and waits for berthd. */
  | "reclaiming"
  /** The previous lease's container holds nothing to keep, and must be destroyed first. */
  | "replacing"
  /** A new container is starting, with the thread's save if there is one. */
  | "starting"
  /** berthd has answered. */
  | "running"
  /** The lease has ended. Its container stays until the thread is saved, or the save is given up. */
  | "saving"
  /** The lease has ended, and its container is still to be destroyed. */
  | "destroying"
  /** The lease has ended, and its container is gone. */
  | "gone";

const transitions: Record<LeaseState, LeaseState[]> = {
  inheriting: ["reclaiming", "replacing", "saving", "destroying"],
  reclaiming: ["running", "replacing", "saving", "destroying"],
  replacing: ["starting", "destroying"],
  starting: ["running", "destroying"],
  running: ["saving", "destroying"],
  saving: ["destroying"],
  destroying: ["gone"],
  gone: [],
};

type Stored = StoredState & Pick<LeaseRecord, "threadId">;

export function stateOf({ end, ready, owesDestroy, unsaved }: StoredState): LeaseState {
  if (end) {
    if (!owesDestroy) return "gone";
    return unsaved ? "saving" : "destroying";
  }
  if (ready) return "running";
  if (unsaved) return owesDestroy ? "inheriting" : "reclaiming";
  return owesDestroy ? "replacing" : "starting";
}

export function isIn(lease: StoredState, ...states: LeaseState[]): boolean {
  return states.includes(stateOf(lease));
}

/** Whether the container has work of the thread's that no save has. An explicit lease never does. */
export function hasUnsavedWork(lease: StoredState): boolean {
  return lease.unsaved;
}

/** Whether the lease ever ran, which its state no longer says once it has ended. */
export function hasRun(lease: StoredState): boolean {
  return lease.ready;
}

/** The state in which a lease opens: inheriting, replacing or starting. */
export function firstState(previous: StoredState | undefined, containerRunning: boolean): StoredState {
  const previousState = previous ? stateOf(previous) : "gone";
  return {
    ready: false,
    unsaved: previousState === "saving",
    owesDestroy: previousState !== "gone" || containerRunning,
  };
}

/**
 * Changes the record in place, so that work in progress sees the change. The caller stores it. `end` is needed to
 * end a lease. It throws on a transition that the table does not have.
 */
export function moveTo(lease: Stored, next: LeaseState, end = lease.end): void {
  const current = stateOf(lease);
  if (!transitions[current].includes(next)) throw new Error(`a lease cannot go from ${current} to ${next}`);
  const stored: Record<LeaseState, Partial<StoredState>> = {
    inheriting: { owesDestroy: true, unsaved: true },
    reclaiming: { owesDestroy: false, unsaved: true },
    replacing: { owesDestroy: true, unsaved: false },
    starting: { owesDestroy: false, unsaved: false },
    running: { ready: true, unsaved: lease.threadId !== undefined },
    saving: { end, owesDestroy: true, unsaved: true },
    destroying: { end, owesDestroy: true, unsaved: false },
    gone: { owesDestroy: false },
  };
  Object.assign(lease, stored[next]);
}

/** Stops keeping a container for its work, which has been saved, lost or deleted. Other states do not change. */
export function releaseWork(lease: Stored): void {
  if (isIn(lease, "saving")) moveTo(lease, "destroying");
  else if (isIn(lease, "inheriting", "reclaiming")) moveTo(lease, "replacing");
}

/** Makes a live, explicit lease a thread's own, so that its container is saved when it ends. */
export function giveToThread(lease: Stored, threadId: string): void {
  Object.assign(lease, { threadId, unsaved: isIn(lease, "running") });
}
