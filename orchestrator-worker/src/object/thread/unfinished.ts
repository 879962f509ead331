import type { ObjectStorage } from "../../platform/storage.ts";
import type { Lease } from "../lease/lease.ts";

/** A change to a whole thread that a reset or a failure must not leave half done: a fork is undone, a deletion completed. */
export type Unfinished = "fork" | "deletion";

export function unfinished(storage: ObjectStorage): Unfinished | undefined {
  return storage.get("unfinished");
}

/** The alarm repeats until the mark is gone, so the change is finished without another request. */
export function markUnfinished(parts: { storage: ObjectStorage; lease: Lease }, change: Unfinished): void {
  parts.storage.put("unfinished", change);
  parts.lease.schedule();
}

export function markFinished(storage: ObjectStorage): void {
  storage.delete("unfinished");
}
