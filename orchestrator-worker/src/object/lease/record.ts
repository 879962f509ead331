import type { LeaseSettings } from "../../api/leases.ts";

export const defaultIdleSeconds = 30 * 60;

/** Why a lease ended. A run that was in progress fails with the same code. */
export type EndCode =
  "lease_stopped" | "lease_expired" | "container_stopped" | "container_start_failed" | "berthd_unreachable";

/** A lease as it is stored. Times are epoch milliseconds. */
export interface LeaseRecord extends LeaseSettings {
  id: string;
  /** The same on each attempt of one create, so that a repeat cannot revive a stopped lease. */
  creation: string;
  /** The thread that is saved when this lease expires, and woken in the next. An explicit lease has none. */
  threadId?: string;
  /** What `image` stood for at the start. A snapshot is of no use once that has changed. */
  imageRef: string;
  /** berthd's. It opens only this container, which nothing but this Durable Object can reach. */
  token: string;
  createdAt: number;
  lastTouchedAt: number;
  ready: boolean;
  end?: { at: number; code: EndCode; reason: string };
  /** A container that must go may still exist: this lease's if it has ended, else its predecessor's. */
  owesDestroy: boolean;
  /** That container, or this lease's while it lives, has work of the thread's that must be saved before it goes. */
  unsaved: boolean;
}

/** The settings of a lease that carries on from this one. */
export function settingsOf(lease: LeaseRecord): LeaseSettings {
  const { workdir, instanceType, image, ttlSeconds, idleTimeoutSeconds, labels } = lease;
  return { workdir, instanceType, image, ttlSeconds, idleTimeoutSeconds, labels };
}

export function nextDeadline(lease: LeaseRecord, busy: boolean): { at: number; reason: string } {
  const { ttlSeconds, idleTimeoutSeconds } = lease;
  const ttl = lease.createdAt + (ttlSeconds ?? Infinity) * 1000;
  const idle = busy || !lease.ready ? Infinity : lease.lastTouchedAt + (idleTimeoutSeconds ?? Infinity) * 1000;
  return ttl <= idle
    ? { at: ttl, reason: `the lease reached its TTL of ${ttlSeconds} s` }
    : { at: idle, reason: `the lease was idle for ${idleTimeoutSeconds} s` };
}

function iso(time: number | undefined): string | undefined {
  return time === undefined || time === Infinity ? undefined : new Date(time).toISOString();
}

/** The lease as the API shows it. */
export function describeLease(lease: LeaseRecord, busy: boolean) {
  const { id, workdir, instanceType, image, snapshotId, labels, ttlSeconds, idleTimeoutSeconds, end } = lease;
  const expired = end?.code === "lease_expired";
  return {
    id,
    state: expired ? "expired" : lease.ready && !end ? "running" : "stopped",
    workdir,
    instanceType,
    image,
    snapshotId,
    sleeps: lease.threadId === undefined ? undefined : true,
    labels,
    createdAt: iso(lease.createdAt),
    lastTouchedAt: iso(lease.lastTouchedAt),
    ttlSeconds,
    idleTimeoutSeconds,
    expiresAt: end ? undefined : iso(nextDeadline(lease, busy).at),
    [expired ? "expiredAt" : "stoppedAt"]: iso(end?.at),
    stopReason: end?.reason,
  };
}
