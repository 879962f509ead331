import type { LeaseSettings } from "../../api/leases.ts";
import { alarmPatienceMs, type Timings } from "../../api/limits.ts";
import { messageOf, Refusal } from "../../api/refusal.ts";
import type { Machine } from "../../platform/container.ts";
import { migrate } from "../../platform/storage.ts";
import { newToken } from "../../support/tokens.ts";
import { pause } from "../../support/waiting.ts";
import { defaultIdleSeconds, describeLease, type EndCode, type LeaseRecord, nextDeadline } from "./record.ts";

export type NewLease = LeaseSettings & Pick<LeaseRecord, "id" | "creation" | "threadId">;

/** Looks after what a thread has in its container. */
export interface Keeper {
  readonly savedAt: number | undefined;
  /** Snapshots a live lease's container, in case it dies. It never fails. */
  checkpoint(lease: LeaseRecord, threadId: string): Promise<void>;
  /** Starts the container, with whatever was saved, as `Machine.start` does. */
  wake(lease: LeaseRecord, threadId: string, abandoned: AbortSignal): Promise<void>;
  /** Takes over the container of the lease before, which could not be saved. */
  reclaim(lease: LeaseRecord, abandoned: AbortSignal): Promise<void>;
  /** Takes what must be kept from an ended lease's container. While it throws, that is not destroyed. */
  drain(lease: LeaseRecord): Promise<void>;
  /** Notes that the thread's latest work has gone unsaved. */
  lose(reason: string): void;
  /** Forgets what was saved. */
  discard(): void;
}

/**
 * The life of a Durable Object's lease, and its alarm.
 *
 * Each change is written before the container is touched and with no await in between, so it is atomic,
 * and `resume` can finish whatever a reset interrupted. The alarm is set whenever something is owed.
 */
export class Lease {
  /** Called in the same transaction that ends the lease. */
  onEnd: (code: EndCode, reason: string) => void = () => {};
  /** Whether the thread has work of its own to finish, for which the alarm must keep coming. */
  alarmWanted: () => boolean = () => false;

  #record: LeaseRecord | undefined;
  #holds = 0;
  #starting: Promise<void> = Promise.resolve();
  #abandonStart = new AbortController();
  #destroying: Promise<void> | undefined;
  #renewedAt = Date.now();
  #checkpointTriedAt = 0;

  constructor(
    private readonly storage: DurableObjectStorage,
    private readonly machine: Machine,
    private readonly keeper: Keeper,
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

  /** Something is holding off the idle timeout. */
  get busy(): boolean {
    return this.#holds > 0;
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
    const before = this.#record;
    const unsaved = before?.unsaved ? before : undefined;
    if (before && !before.threadId) this.keeper.discard();
    const lease: LeaseRecord = {
      ...settings,
      idleTimeoutSeconds: settings.idleTimeoutSeconds ?? (settings.ttlSeconds ? undefined : defaultIdleSeconds),
      imageRef: unsaved?.imageRef ?? this.machine.imageRef(settings.image),
      token: unsaved?.token ?? newToken(),
      unsaved: unsaved !== undefined,
      createdAt: now,
      lastTouchedAt: now,
      ready: false,
      owesDestroy: before?.owesDestroy === true || this.machine.running,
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
    const conflict = differing ? `another ${differing}` : live && settings.threadId && !live.threadId && "no `sleeps`";
    if (conflict) throw new Refusal(409, "lease_exists", `the lease exists with ${conflict}; stop it first`);
    if (!live && this.#record?.creation !== settings.creation) {
      const asleep = this.#record?.threadId ? this.#record : undefined;
      if (
        asleep &&
        (asleep.threadId !== settings.threadId || asleep.workdir !== settings.workdir || settings.snapshotId)
      ) {
        const advice = "wake it, create it as it was with `sleeps`, or delete the thread";
        throw new Refusal(409, "thread_asleep", `the id is a sleeping thread's: ${advice}`);
      }
      this.open(settings);
    }
    return this.started();
  }

  /** Waits for the latest lease to start, and answers as a create does. */
  async started() {
    const lease = this.known();
    await this.#starting;
    if (!lease.end) return describeLease(lease, this.busy);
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
    const lease = this.known();
    await this.#destroy();
    return describeLease(lease, this.busy);
  }

  stop() {
    this.check();
    this.end("lease_stopped", "the lease was stopped");
    return this.status();
  }

  /** Saves the thread and ends its lease, explicit or not. */
  async sleep(threadId: string): Promise<void> {
    const { live } = this;
    if (live) {
      if (!live.threadId) Object.assign(live, { threadId, unsaved: live.ready });
      this.end("lease_stopped", "the thread was put to sleep", true);
    }
    await this.status();
  }

  /** Ends the lease, if there is one, without saving anything, and forgets it. */
  async forget(): Promise<void> {
    if (!this.#record) return;
    this.#record.unsaved = false;
    this.#save();
    this.end("lease_stopped", "the thread was deleted");
    await this.#destroying?.catch(() => {});
    await this.#destroy();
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
    const lease = this.known();
    await this.#starting;
    this.check();
    if (!lease.end) return lease;
    throw new Refusal(
      410,
      lease.end.code,
      `${lease.end.reason}; ${lease.threadId ? "wake the thread" : "create a new lease"}`,
      describeLease(lease, false),
    );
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
    const deadline = nextDeadline(live, this.busy);
    if (deadline.at <= Date.now()) this.end("lease_expired", deadline.reason, true);
    else if (live.ready && !this.machine.running) this.#lose("the platform gave no cause");
  }

  end(code: EndCode, reason: string, saving = false): void {
    const lease = this.#record;
    if (!lease || lease.end) return;
    // The snapshot that a thread's first lease names is not known to the next.
    const unrestored = lease.threadId && lease.snapshotId && !lease.ready;
    if (unrestored || (lease.unsaved && !saving)) this.keeper.lose(reason);
    lease.unsaved &&= saving;
    lease.end = { at: Date.now(), code, reason };
    lease.owesDestroy = true;
    this.#save();
    this.#abandonStart.abort();
    this.#destroySoon();
    this.onEnd(code, reason);
  }

  async alarm(): Promise<void> {
    this.check();
    if (this.busy) this.#touch();
    if (this.live && Date.now() >= this.#renewedAt + this.timings.renewMs) await this.#renew();
    const { live } = this;
    if (live?.threadId && Date.now() >= this.#nextCheckpoint(live)) {
      this.#checkpointTriedAt = Date.now();
      void this.keeper.checkpoint(live, live.threadId);
    }
    await pause(alarmPatienceMs, this.#destroy());
    this.schedule();
  }

  known(): LeaseRecord {
    if (!this.#record) throw new Refusal(404, "lease_not_found", "there is no such lease");
    return this.#record;
  }

  async #start(lease: LeaseRecord): Promise<void> {
    this.#abandonStart = new AbortController();
    const { signal } = this.#abandonStart;
    try {
      if (lease.owesDestroy || lease.unsaved) await this.#succeed(lease);
      await this.storage.sync();
      if (lease.end) return;
      if (lease.unsaved) await this.keeper.reclaim(lease, signal);
      else if (lease.threadId && !lease.snapshotId) await this.keeper.wake(lease, lease.threadId, signal);
      else await this.machine.start(lease, lease.createdAt, signal);
      if (lease.end) return;
      lease.unsaved = lease.threadId !== undefined;
      lease.ready = true;
      this.#touch();
      this.#watch(lease);
    } catch (error) {
      if (!lease.end) this.end("container_start_failed", `the container did not start: ${messageOf(error)}`, true);
    }
  }

  /** Deals with the container of the lease before. If that could not be saved, this lease carries on in it. */
  async #succeed(lease: LeaseRecord): Promise<void> {
    await this.#destroying?.catch(() => {});
    if (lease.end) return; // by now the container may be a later lease's
    if (lease.unsaved && !this.machine.running) {
      this.keeper.lose("the container stopped before the thread could be saved");
      lease.unsaved = false;
    }
    if (!lease.unsaved) await this.machine.destroy();
    if (lease.end) return;
    if (!lease.unsaved) Object.assign(lease, { token: newToken(), imageRef: this.machine.imageRef(lease.image) });
    lease.owesDestroy = false;
    this.#save();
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

  /** A thread that has not been used since its last save needs none. */
  #nextCheckpoint({ threadId, ready, createdAt, lastTouchedAt }: LeaseRecord): number {
    const savedAt = this.keeper.savedAt ?? 0;
    if (!threadId || !ready || lastTouchedAt < savedAt) return Infinity;
    return Math.max(createdAt, savedAt, this.#checkpointTriedAt) + this.timings.checkpointMs;
  }

  async #renew(): Promise<void> {
    this.#renewedAt = Date.now();
    // The timeout outlasts several renewals, so one may fail.
    await this.machine.keepAwake().catch(console.error);
  }

  #destroySoon(): void {
    this.#destroy().catch((error) => console.warn(messageOf(error)));
  }

  /** Saves and destroys an ended lease's container, once at a time. The alarm repeats a failed attempt. */
  async #destroy(): Promise<void> {
    const lease = this.#record;
    if (!lease?.end || !lease.owesDestroy) return;
    this.#destroying ??= this.#starting
      .then(async () => {
        await this.keeper.drain(lease);
        // A lease that has been opened meanwhile need not take the container over.
        if (this.#record?.unsaved) {
          this.#record.unsaved = false;
          this.#save();
        }
        await this.machine.destroy();
      })
      .finally(() => {
        this.#destroying = undefined;
      });
    try {
      await this.#destroying;
      lease.owesDestroy = false;
    } catch (error) {
      if (error instanceof Refusal) throw error;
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
    this.schedule();
  }

  /** Sets the alarm for whatever is due next. */
  schedule(): void {
    const lease = this.#record;
    const { watchdogMs, renewMs, destroyRetryMs } = this.timings;
    if (lease && !lease.end) {
      const busy = this.busy || !lease.ready;
      const watchdog = busy ? Date.now() + watchdogMs : Infinity;
      const upkeep = Math.min(watchdog, this.#renewedAt + renewMs, this.#nextCheckpoint(lease));
      void this.storage.setAlarm(Math.min(nextDeadline(lease, busy).at, upkeep));
    } else if (lease?.owesDestroy || this.alarmWanted()) {
      void this.storage.setAlarm(Date.now() + destroyRetryMs);
    } else {
      void this.storage.deleteAlarm();
    }
  }
}
