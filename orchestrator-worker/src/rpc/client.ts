import { messageOf, Refusal } from "../api/refusal.ts";
import type { BerthEnv } from "../app/app.ts";
import { pause } from "../support/waiting.ts";

const origin = "http://object";
const retryDelaysMs = [50, 250, 1000, 3000];

/** The gateway's way to one Durable Object. */
export class ObjectClient {
  constructor(
    private readonly env: BerthEnv,
    readonly leaseId: string,
  ) {}

  /** Sends a request once. A reset is 503, which tells berthd to repeat a tool call. */
  pass(request: Request): Promise<Response> {
    return this.#send(request).catch(interrupted);
  }

  /** Sends a request that is safe to repeat, until all of its answer has arrived. */
  ask(method: string, path: string, body?: object): Promise<Response> {
    const init = { method, body: body && JSON.stringify(body) };
    return throughResets(async () => {
      const response = await this.#send(new Request(origin + path, init));
      return new Response(await response.arrayBuffer(), response);
    });
  }

  /** Opens a stream or a WebSocket. It may still break later. */
  open(path: string, headers: HeadersInit = {}): Promise<Response> {
    return throughResets(() => this.#send(new Request(origin + path, { headers })));
  }

  /** A stub stays broken once its object has been reset, so each request takes a new one. */
  #send(request: Request): Promise<Response> {
    return this.env.BERTH_LEASES.getByName(this.leaseId).fetch(request);
  }
}

async function throughResets(attempt: () => Promise<Response>): Promise<Response> {
  for (const delay of retryDelaysMs) {
    try {
      return await attempt();
    } catch (error) {
      // Cloudflare's mark for an object that another attempt would only burden.
      if ((error as { overloaded?: boolean }).overloaded) interrupted(error);
      await pause(delay);
    }
  }
  return attempt().catch(interrupted);
}

function interrupted(error: unknown): never {
  throw new Refusal(503, "interrupted", `the request was interrupted, and may have taken effect: ${messageOf(error)}`);
}
