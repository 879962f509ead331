import { DurableObject } from "cloudflare:workers";
import { Hono } from "hono";
import { alarmPatienceMs, defaultTimings } from "../api/limits.ts";
import { errorResponse, messageOf, Refusal } from "../api/refusal.ts";
import type { App, BerthEnv } from "../app/app.ts";
import { Machine } from "../platform/container.ts";
import { isBlank, migrate, Scratch } from "../platform/storage.ts";
import { Store } from "../platform/store.ts";
import { pause } from "../support/waiting.ts";
import { Lease } from "./lease/lease.ts";
import { Previews } from "./previews/previews.ts";
import { leaseRoutes, threadRoutes } from "./routes.ts";
import { RunLog } from "./run/log.ts";
import { Viewers } from "./run/viewers.ts";
import { Artifacts } from "./saves/artifacts.ts";
import { Saves } from "./saves/saves.ts";
import { Thread } from "./thread/thread.ts";

const baseUrlVariables = ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "XAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"];

/** The Durable Object of one lease and its thread. Being constructed is what makes it carry on after a reset. */
export class LeaseObject<Env extends BerthEnv> extends DurableObject<Env> {
  readonly #routes = new Hono();
  #lease: Lease | undefined;
  #thread: Thread<Env> | undefined;
  #viewers: Viewers | undefined;

  constructor(state: DurableObjectState, env: Env, app: App<Env>) {
    super(state, env);
    try {
      this.#assemble(app);
    } catch (error) {
      this.#routes.all("*", () => errorResponse(new Refusal(500, "misconfigured", messageOf(error))));
    }
  }

  #assemble(app: App<Env>): void {
    const { env, ctx: state } = this;
    const { storage, container } = state;
    if (!container)
      throw new Error("the Durable Object has no container: name its class under containers in wrangler.jsonc");
    if (!env.BERTH_STORE) throw new Error("there is no R2 bucket: bind one as BERTH_STORE in wrangler.jsonc");
    if (!isBlank(storage)) migrate(storage);
    const timings = { ...defaultTimings, ...app.timings };
    const baseUrls = Object.fromEntries(Object.entries(env).filter(([name]) => baseUrlVariables.includes(name)));
    const machine = new Machine(container, timings, () => ({ ...baseUrls, ...app.containerEnv?.(env) }));
    const store = new Store(env.BERTH_STORE, state.id.toString());
    const artifacts = new Artifacts(storage, machine, store);
    const saves = new Saves(storage, machine, store, artifacts, timings);
    const lease = new Lease(storage, machine, saves, timings);
    const log = new RunLog(storage);
    const viewers = new Viewers(state, log);
    const scratch = new Scratch(storage.sql);
    const announce = () => viewers.catchUp();
    const previews = new Previews(state, env, lease, timings);
    const parts = { app, env, storage, timings, lease, log, scratch, store, saves, artifacts, previews, announce };
    const thread = new Thread(parts);
    lease.resume();
    thread.resume();
    previews.resume();
    viewers.catchUp();
    this.#lease = lease;
    this.#thread = thread;
    this.#viewers = viewers;
    this.#routes.route("/", leaseRoutes(lease, thread)).route("/", threadRoutes(thread, parts, viewers));
  }

  override async fetch(request: Request): Promise<Response> {
    return this.#routes.fetch(request);
  }

  override async alarm(): Promise<void> {
    if (!this.#lease || !this.#thread)
      throw new Error("the Durable Object is misconfigured; any request to it says how");
    await this.#lease.alarm();
    await pause(alarmPatienceMs, this.#thread.tidy());
  }

  override webSocketMessage(socket: WebSocket): void {
    this.#viewers?.drained(socket);
  }

  override webSocketClose(): void {}
}
