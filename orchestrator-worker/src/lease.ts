import { defaultIdleSeconds, describeLease, type EndCode, type LeaseRecord, nextDeadline } from "./lease-record.ts";
import type { Timings } from "./limits.ts";
import type { Machine } from "./machine.ts";
import { messageOf, Refusal } from "./refusal.ts";
import type { LeaseSettings } from "./requests.ts";
import { migrate } from "./storage.ts";
import { newToken } from "./tokens.ts";

export type NewLease = LeaseSettings & Pick<LeaseRecord, "id" | "creation" | "owner">;

/**
 * The life of a Durable Object's lease, and its alarm.
 *
 * Each change is written before the container is touched and with no await in between, so it is atomic,
 * and `resume` can finish whatever a reset interrupted. The alarm is set whenever something is owed.
 */
export class Lease {
  /** Called in the same transaction that ends the lease. */
  onEnd: (code: EndCode, reason: string) => void = () => {};

  #record: LeaseRecord | undefined;
  #holds = 0;
  #starting: Promise<void> = Promise.resolve();
  #abandonStart = new AbortController();
  #destroying: Promise<void> | undefined;
  #renewedAt = Date.now();

  constructor(
    private readonly storage: DurableObjectStorage,
    private readonly machine: Machine,
    private readonly timings: Timings,
  ) {
    this.#record = storage.kv.get("lease");
  }

  get record(): Readonly<LeaseRecord> | undefined {
    return this.#record;
  }

  /** The lease, if it is starting or running. */
  get live(): Readonly<LeaseRecord> | undefined {
    return this.#record?.end ? undefined : this.#record;
  }

  /** Carries on after a restart. An active run must have taken its hold first. */
  resume(): void {
    this.check();
    const lease = this.#record;
    if (lease?.end) {
      this.#destroySoon();
    } else if (lease?.ready) {
      this.#watch(lease);
      void this.#renew();
    } else if (lease) {
      this.#starting = this.#start(lease);
    }
  }

  /** Starts a lease in place of one that has ended, or of none. */
  open(settings: NewLease): void {
    if (!settings.snapshotId) this.machine.checkImage(settings.image);
    migrate(this.storage);
    const now = Date.now();
    const lease: LeaseRecord = {
      ...settings,
      idleTimeoutSeconds: settings.idleTimeoutSeconds ?? (settings.ttlSeconds ? undefined : defaultIdleSeconds),
      token: newToken(),
      createdAt: now,
      lastTouchedAt: now,
      ready: false,
      owesDestroy: this.#record?.owesDestroy === true || this.machine.running,
    };
    this.#record = lease;
    this.#renewedAt = now;
    this.#save();
    this.#starting = this.#start(lease);
  }

  /** Opens a lease and waits for it. Asking again for one that is live waits for the same. */
  async create(settings: NewLease) {
    this.check();
    const { live } = this;
    const differing = (["workdir", "image", "instanceType", "snapshotId"] as const).find(
      (field) => live && live[field] !== settings[field],
    );
    if (differing) throw new Refusal(409, "lease_exists", `the lease exists with another ${differing}; stop it first`);
    if (!live && this.#record?.creation !== settings.creation) this.open(settings);
    const lease = this.#known();
    await this.#starting;
    if (!lease.end) return describeLease(lease, this.#holds > 0);
    if (lease.end.code === "container_start_failed") {
      await this.#destroy().catch(() => {});
      throw new Refusal(503, lease.end.code, lease.end.reason, describeLease(lease, false));
    }
    // A 4xx promises that nothing is left, so a failed destroy must be the answer instead.
    await this.#destroy();
    throw new Refusal(409, lease.end.code, `${lease.end.reason} while it was starting`, describeLease(lease, false));
  }

  /** Reports a final state only once the container is gone. */
  async status() {
    this.check();
    const lease = this.#known();
    await this.#destroy();
    return describeLease(lease, this.#holds > 0);
  }

  stop() {
    this.check();
    this.end("lease_stopped", "the lease was stopped");
    return this.status();
  }

  /** Stops the lease, if there is one, and removes every trace of it. */
  async forget(): Promise<void> {
    const lease = this.#record;
    if (lease) await this.stop();
    if (lease !== this.#record)
      throw new Refusal(409, "thread_busy", "the thread was used again while it was being deleted");
    this.#record = undefined;
    this.storage.kv.delete("lease");
  }

  /** Holds off the idle timeout, and keeps the alarm coming, until the result is called. */
  hold(): () => void {
    let held = true;
    this.#holds++;
    this.#touch();
    return () => {
      if (!held) return;
      held = false;
      this.#holds--;
      this.#touch();
    };
  }

  /** Waits for the container. It never starts one. */
  async ready(): Promise<Readonly<LeaseRecord>> {
    const lease = this.#known();
    await this.#starting;
    this.check();
    if (!lease.end) return lease;
    throw new Refusal(410, lease.end.code, `${lease.end.reason}; create a new lease`, describeLease(lease, false));
  }

  /** Sends a request to berthd. */
  async fetch(path: string, init?: RequestInit): Promise<Response> {
    const { token } = await this.ready();
    try {
      return await this.machine.fetch(token, path, init);
    } catch (error) {
      await this.ready();
      throw new Refusal(502, "berthd_unreachable", `berthd did not answer: ${messageOf(error)}`);
    }
  }

  async snapshot(name: string | undefined) {
    this.check();
    const release = this.hold();
    try {
      const { id: leaseId, image, instanceType, workdir } = await this.ready();
      const { id, size } = await this.machine.snapshot(name).catch((error) => {
        throw new Refusal(503, "snapshot_failed", `the snapshot failed: ${messageOf(error)}`);
      });
      return { id, size, name: name ?? "", leaseId, image, instanceType, workdir };
    } finally {
      release();
    }
  }

  /** Ends a lease that is past its deadline or has lost its container. */
  check(): void {
    const { live } = this;
    if (!live) return;
    const deadline = nextDeadline(live, this.#holds > 0);
    if (deadline.at <= Date.now()) this.end("lease_expired", deadline.reason);
    else if (live.ready && !this.machine.running) this.#lose("the platform gave no cause");
  }

  end(code: EndCode, reason: string): void {
    const lease = this.#record;
    if (!lease || lease.end) return;
    lease.end = { at: Date.now(), code, reason };
    lease.owesDestroy = true;
    this.#save();
    this.#abandonStart.abort();
    this.#destroySoon();
    this.onEnd(code, reason);
  }

  async alarm(): Promise<void> {
    this.check();
    if (this.#holds > 0) this.#touch();
    if (this.live && Date.now() >= this.#renewedAt + this.timings.renewMs) await this.#renew();
    await this.#destroy().catch(() => {});
    this.#schedule();
  }

  #known(): LeaseRecord {
    if (!this.#record) throw new Refusal(404, "lease_not_found", "there is no such lease");
    return this.#record;
  }

  async #start(lease: LeaseRecord): Promise<void> {
    this.#abandonStart = new AbortController();
    const { signal } = this.#abandonStart;
    try {
      if (lease.owesDestroy) {
        await this.#destroying?.catch(() => {});
        await this.machine.destroy();
        if (lease.end) return;
        lease.owesDestroy = false;
        this.#save();
      }
      await this.storage.sync();
      await this.machine.start(lease, signal);
      if (lease.end) return;
      lease.ready = true;
      this.#touch();
      this.#watch(lease);
    } catch (error) {
      if (!lease.end) this.end("container_start_failed", `the container did not start: ${messageOf(error)}`);
    }
  }

  #watch(lease: LeaseRecord): void {
    void this.machine.exit().then((cause) => {
      // Losing the link to a container also ends the wait.
      if (!lease.end && !this.machine.running) this.#lose(cause);
    });
  }

  #lose(cause: string): void {
    this.end("container_stopped", `the container stopped, and its files are gone (${cause})`);
  }

  async #renew(): Promise<void> {
    this.#renewedAt = Date.now();
    // The timeout outlasts several renewals, so one may fail.
    await this.machine.keepAwake().catch(console.error);
  }

  #destroySoon(): void {
    this.#destroy().catch((error) => console.warn(messageOf(error)));
  }

  /** Destroys an ended lease's container, once at a time. The alarm repeats a failed attempt. */
  async #destroy(): Promise<void> {
    const lease = this.#record;
    if (!lease?.end || !lease.owesDestroy) return;
    this.#destroying ??= this.#starting
      .then(() => this.machine.destroy())
      .finally(() => {
        this.#destroying = undefined;
      });
    try {
      await this.#destroying;
      lease.owesDestroy = false;
    } catch (error) {
      throw new Refusal(
        503,
        "destroy_failed",
        `the container is not destroyed yet, and will be tried again: ${messageOf(error)}`,
      );
    } finally {
      this.#save();
    }
  }

  #touch(): void {
    if (!this.#record || this.#record.end) return;
    this.#record.lastTouchedAt = Date.now();
    this.#save();
  }

  #save(): void {
    if (this.#record) this.storage.kv.put("lease", this.#record);
    this.#schedule();
  }

  #schedule(): void {
    const lease = this.#record;
    const { watchdogMs, renewMs, destroyRetryMs } = this.timings;
    if (lease && !lease.end) {
      const busy = this.#holds > 0 || !lease.ready;
      const watchdog = busy ? Date.now() + watchdogMs : Infinity;
      void this.storage.setAlarm(Math.min(nextDeadline(lease, busy).at, watchdog, this.#renewedAt + renewMs));
    } else if (lease?.owesDestroy) {
      void this.storage.setAlarm(Date.now() + destroyRetryMs);
    } else {
      void this.storage.deleteAlarm();
    }
  }
}
