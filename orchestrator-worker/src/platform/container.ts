import type { Timings } from "../api/limits.ts";
import { messageOf, Refusal } from "../api/refusal.ts";
import type { LeaseRecord } from "../object/lease/record.ts";
import { pause, within } from "../support/waiting.ts";

const berthdPort = 8080;
const longestInactivityMs = 6 * 3600 * 1000;
const snapshotAttempts = 6;
/** The gap between probes is this part of the time waited so far, and so that is the most that it adds to a start. */
const probeGapShare = 1 / 20;
const shortestProbeGapMs = 10;
const longestProbeGapMs = 250;
const destroyPatienceMs = 30_000;

const whenAborted = (signal: AbortSignal) => new Promise((resolve) => signal.addEventListener("abort", resolve));

/** The platform's container, with berthd in it. It keeps no state. */
export class Machine {
  constructor(
    private readonly container: Container,
    private readonly timings: Timings,
    private readonly variables: () => Record<string, string>,
  ) {}

  get running(): boolean {
    return this.container.running;
  }

  imageRef(name: string): string {
    return this.container.images[name] ?? name;
  }

  checkImage(name: string): void {
    const images = Object.keys(this.container.images).sort();
    if (!images.includes(name)) {
      throw new Refusal(400, "unknown_image", `image: "${name}" is not one of ${images.join(", ")}`, { images });
    }
  }

  /**
   * Returns once berthd answers, or as soon as `abandoned` is aborted. A container that is running
   * was started for this lease before a reset, and is only waited for.
   */
  async start(lease: LeaseRecord, since: number, abandoned: AbortSignal): Promise<void> {
    const readyBy = since + this.timings.readyMs;
    const left = whenAborted(abandoned);
    for (let attempt = 1; !abandoned.aborted; attempt++) {
      try {
        if (!this.running) this.#launch(lease);
        return await this.#awaitBerthd(readyBy, abandoned, left);
      } catch (error) {
        const inTime = Date.now() + this.timings.snapshotRetryMs < readyBy;
        if (!lease.snapshotId || attempt === snapshotAttempts || !inTime) throw error;
        await pause(this.timings.snapshotRetryMs, left);
      }
    }
  }

  /** As `start`, for a container whose files matter: if it has stopped, no other takes its place. */
  async rejoin(abandoned: AbortSignal): Promise<void> {
    if (!this.running) throw new Error("it has stopped");
    await this.#awaitBerthd(Date.now() + this.timings.readyMs, abandoned, whenAborted(abandoned));
  }

  #launch({ snapshotId, image, instanceType, token }: LeaseRecord): void {
    const env = { ...this.variables(), BERTH_TOKEN: token, RUNNER_PORT: String(berthdPort) };
    const source = snapshotId ? { containerSnapshot: { id: snapshotId } } : { image: this.imageRef(image) };
    this.container.start({ ...source, instance: instanceType, enableInternet: true, env });
  }

  async #awaitBerthd(readyBy: number, abandoned: AbortSignal, left: Promise<unknown>): Promise<void> {
    const hint = "the image's command must be berthd";
    let cause: string | undefined;
    const exited = this.exit().then((how) => {
      cause = how;
    });
    for (const began = Date.now(); !abandoned.aborted; ) {
      if (await Promise.race([this.#healthy(), exited, left.then(() => false)])) return this.keepAwake();
      if (cause) throw new Error(`it stopped before berthd answered (${cause}); ${hint}`);
      if (Date.now() >= readyBy) throw new Error(`berthd did not answer in ${this.timings.readyMs / 1000} s; ${hint}`);
      const gap = Math.max(shortestProbeGapMs, (Date.now() - began) * probeGapShare);
      await pause(Math.min(gap, longestProbeGapMs), exited, left);
    }
  }

  #healthy(): Promise<boolean> {
    return within(this.timings.probeMs, async (signal) => {
      const response = await this.container.getTcpPort(berthdPort).fetch("http://berthd/health", { signal });
      return (await response.text()) === "ok";
    }).catch(() => false);
  }

  /** Resolves with how the running container ended. */
  async exit(): Promise<string> {
    try {
      await this.container.monitor();
      return "it exited with status 0";
    } catch (error) {
      return messageOf(error);
    }
  }

  /** The lease's own deadlines end the container, so the platform's must not. */
  async keepAwake(): Promise<void> {
    await this.container.setInactivityTimeout(longestInactivityMs);
  }

  fetch(token: string, path: string, init: RequestInit = {}): Promise<Response> {
    const headers = new Headers(init.headers);
    headers.set("Authorization", `Bearer ${token}`);
    // workerd reuses connections, and the request after an empty answer fails. It drops a Connection header.
    if (!headers.has("Upgrade")) headers.set("Berth-Connection", "close");
    return this.container
      .getTcpPort(berthdPort)
      .fetch(`http://berthd${path}`, { ...init, headers, redirect: "manual" });
  }

  snapshot(name: string | undefined): Promise<ContainerSnapshot> {
    return this.container.snapshotContainer(name ? { name } : {});
  }

  destroy(): Promise<void> {
    return within(destroyPatienceMs, () => this.container.destroy());
  }
}
