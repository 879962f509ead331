import type { Lease } from "../lease/lease.ts";

/** A change to a whole thread that a reset or a failure must not leave half done: a fork is undone, a deletion completed. */
export type Unfinished = "fork" | "deletion";

export function unfinished(storage: DurableObjectStorage): Unfinished | undefined {
  return storage.kv.get("unfinished");
}

/** The alarm then comes until the mark is gone, so no request is needed. */
export function markUnfinished(parts: { storage: DurableObjectStorage; lease: Lease }, change: Unfinished): void {
  parts.storage.kv.put("unfinished", change);
  parts.lease.schedule();
}

export function markFinished(storage: DurableObjectStorage): void {
  storage.kv.delete("unfinished");
}
