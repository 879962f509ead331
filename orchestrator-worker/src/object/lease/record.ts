import type { LeaseSettings } from "../../api/leases.ts";
import type { NewLease } from "../../rpc/calls.ts";

/** Why a lease ended. A run that was in progress fails with the same code. */
export type EndCode =
  "lease_stopped" | "lease_expired" | "container_stopped" | "container_start_failed" | "berthd_unreachable";

export interface LeaseEnd {
  at: number;
  code: EndCode;
  reason: string;
}

/** How a `LeaseState` is stored. Read it with `stateOf`; only state.ts writes it. */
export interface StoredState {
  /** berthd has answered in this lease's container. It stays set after the end. */
  readonly ready: boolean;
  readonly end?: LeaseEnd;
  /** A container that must be destroyed may still exist: this lease's if it has ended, else the previous lease's. */
  readonly owesDestroy: boolean;
  /** The container has work of the thread's that must be saved before it is destroyed. */
  readonly unsaved: boolean;
}

/** A lease as it is stored. Times are epoch milliseconds. */
export interface LeaseRecord extends NewLease, StoredState {
  /** What `image` stood for at the start. A snapshot is of no use once that has changed. */
  imageRef: string;
  /** berthd's token. It opens only this container, which nothing but this Durable Object can reach. */
  token: string;
  createdAt: number;
  lastTouchedAt: number;
}

/** The settings of a lease that carries on from this one. */
export function settingsOf(lease: LeaseRecord): LeaseSettings {
  const { workdir, instanceType, image, ttlSeconds, idleTimeoutSeconds, labels } = lease;
  return { workdir, instanceType, image, ttlSeconds, idleTimeoutSeconds, labels };
}
