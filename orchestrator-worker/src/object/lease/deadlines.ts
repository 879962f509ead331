import type { LeaseRecord } from "./record.ts";
import { isIn } from "./state.ts";

/** For a lease that was given neither a TTL nor an idle timeout. */
export const defaultIdleSeconds = 30 * 60;

/** Cloudflare ends an alarm after 15 minutes. An alarm waits this long for each of its two jobs, which then go on alone. */
export const alarmJobTimeoutMs = 300_000;

/** When a live lease expires, and why. The idle timeout counts only while it is running and not busy. */
export function nextDeadline(lease: LeaseRecord, busy: boolean): { at: number; reason: string } {
  const { ttlSeconds, idleTimeoutSeconds } = lease;
  const idling = !busy && isIn(lease, "running");
  const ttl = lease.createdAt + (ttlSeconds ?? Infinity) * 1000;
  const idle = idling ? lease.lastTouchedAt + (idleTimeoutSeconds ?? Infinity) * 1000 : Infinity;
  return ttl <= idle
    ? { at: ttl, reason: `the lease reached its TTL of ${ttlSeconds} s` }
    : { at: idle, reason: `the lease was idle for ${idleTimeoutSeconds} s` };
}
