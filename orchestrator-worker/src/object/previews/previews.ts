import * as z from "zod";
import { limits, type Timings } from "../../api/limits.ts";
import { Refusal, refusalFrom } from "../../api/refusal.ts";
import {
  newSecret,
  type PreviewEnv,
  previewKeyOf,
  previewMode,
  previewUrl,
  type Wildcard,
  wildcardOf,
} from "../../http/preview-hosts.ts";
import { explainToVisitor, unknownPreview } from "../../http/preview-page.ts";
import { sameHash } from "../../support/tokens.ts";
import { tool } from "../../tools/tool.ts";
import type { Lease } from "../lease/lease.ts";
import { PreviewTraffic, urlHeader } from "./traffic.ts";

export interface Preview {
  port: number;
  url: string;
  /** ISO 8601. */
  createdAt: string;
}

interface StoredPreview {
  port: number;
  secret: string;
  createdAt: string;
  /** Set for an explicit lease, whose previews must not open onto a later one of the same id. */
  creation?: string;
}

const portRule = "must be a whole number from 1 to 65535";

export const previewRequest = z.object({
  port: z.int(portRule).min(1, portRule).max(65535, portRule).describe("The port that the server listens on."),
});

/**
 * A thread's previews. Those on the wildcard host are stored here, and last until they are revoked. Quick tunnels
 * are berthd's to know, and end with the container. `workerPort` is where the Worker was reached, for *.localhost.
 */
export class Previews {
  readonly #traffic: PreviewTraffic;

  constructor(
    private readonly state: DurableObjectState,
    private readonly env: PreviewEnv,
    private readonly lease: Lease,
    timings: Timings,
  ) {
    this.#traffic = new PreviewTraffic(lease, timings);
  }

  /** Carries on after a reset. */
  resume(): void {
    if (previewMode(this.env) === "tunnels") void this.#traffic.watchTunnels();
  }

  /** A port keeps its URL, however often it is exposed. */
  async expose(port: number, workerPort: string): Promise<Preview> {
    const mode = previewMode(this.env);
    if (mode instanceof Refusal) throw mode;
    if (mode === "off") {
      const advice = "set PREVIEW_HOSTNAME to a wildcard host, or PREVIEW_TUNNELS to true";
      throw new Refusal(501, "previews_off", `this Worker has no previews: ${advice}`);
    }
    const release = this.lease.hold();
    try {
      if (mode === "tunnels") {
        const preview = await this.#askBerthd<Preview>("POST", `/${port}/tunnel`);
        void this.#traffic.watchTunnels();
        return preview;
      }
      await this.#askBerthd("GET", `/${port}`);
      return this.#describe(this.#findOrAdd(port), mode, workerPort);
    } finally {
      release();
    }
  }

  async list(workerPort: string): Promise<Preview[]> {
    const wildcard = wildcardOf(this.env);
    if (wildcard) return this.#stored().map((preview) => this.#describe(preview, wildcard, workerPort));
    return this.lease.live?.ready ? (await this.#askBerthd<{ previews: Preview[] }>("GET", "")).previews : [];
  }

  /** Ends both kinds, since the settings may have changed after the port was exposed. */
  async revoke(port: number): Promise<void> {
    this.#store(this.#stored().filter((preview) => preview.port !== port));
    this.#traffic.cut(port);
    if (this.lease.live?.ready) await this.#askBerthd("DELETE", `/${port}/tunnel`);
  }

  /** Serves a browser's request. It never wakes the thread, whose dev server would be gone in any case. */
  async visit(request: Request): Promise<Response> {
    try {
      const key = previewKeyOf(request.headers.get(urlHeader) ?? "", this.env);
      const preview = key && this.#stored().find(({ secret }) => sameHash(secret, key.secret));
      if (!preview) throw unknownPreview();
      this.lease.check();
      if (!this.lease.live) throw asleep();
      return await this.#traffic.pass(request, preview.port);
    } catch (error) {
      return explainToVisitor(request, error instanceof Refusal && error.status === 410 ? asleep() : error);
    }
  }

  #findOrAdd(port: number): StoredPreview {
    const { live } = this.lease;
    if (!live) throw asleep();
    const stored = this.#stored();
    const found = stored.find((preview) => preview.port === port);
    if (found) return found;
    if (stored.length >= limits.previews) {
      const message = `${limits.previews} ports are exposed, which is the limit; revoke one`;
      throw new Refusal(429, "too_many_previews", message);
    }
    const creation = live.threadId ? undefined : live.creation;
    const added = { port, secret: newSecret(), createdAt: new Date().toISOString(), creation };
    this.#store([...stored, added].sort((a, b) => a.port - b.port));
    return added;
  }

  #stored(): StoredPreview[] {
    const stored = this.state.storage.kv.get<StoredPreview[]>("previews") ?? [];
    return stored.filter(({ creation }) => !creation || creation === this.lease.live?.creation);
  }

  #store(previews: StoredPreview[]): void {
    this.state.storage.kv.put("previews", previews);
  }

  #describe({ port, secret, createdAt }: StoredPreview, wildcard: Wildcard, workerPort: string): Preview {
    return { port, url: previewUrl({ objectId: this.state.id.toString(), secret }, wildcard, workerPort), createdAt };
  }

  async #askBerthd<Answer>(method: string, path: string): Promise<Answer> {
    const response = await this.lease.fetch(`/v1/previews${path}`, { method });
    if (!response.ok) throw await refusalFrom(response);
    return response.json();
  }
}

function asleep(): Refusal {
  const advice = "ask the agent to start the dev server again, and this address will work as before";
  return new Refusal(503, "thread_asleep", `the thread is asleep; ${advice}`);
}

/** A host tool with which the agent shows a server of its own to the user. */
export const exposePreview = tool({
  name: "exposePreview",
  description: "Returns a URL at which the user can open a web server that runs in this container.",
  guidance: [
    "The user cannot reach this container's localhost. To show them a web app, start its server in the background so",
    "that it outlives your command (setsid nohup COMMAND >/tmp/server.log 2>&1 &), check with curl that it answers,",
    "call exposePreview with its port, and give them the URL. The server can stay on localhost with its default host",
    "check, and hot reload works. Pages must use relative URLs: proxy other ports through the dev server. Anyone who",
    "has the URL can use the server, so expose only what the user wants to see, and never files that hold secrets.",
  ].join(" "),
  input: previewRequest,
  idempotent: true,
  async execute({ port }, { thread }) {
    return { port, url: (await thread.exposePreview(port)).url };
  },
});
