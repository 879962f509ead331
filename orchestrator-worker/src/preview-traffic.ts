import type { Lease } from "./lease.ts";
import { relaySocket } from "./sockets.ts";

/** The URL that the browser asked for. The gateway sets it, and berthd reads it. */
export const urlHeader = "Berth-Preview-Url";
const authorizationHeader = "Berth-Preview-Authorization";
const protocolHeader = "Sec-WebSocket-Protocol";

/** Taking or releasing a hold writes to storage, so the requests of a page share one. */
const holdLingerMs = 1000;

interface Exchange {
  port: number;
  cut: AbortController;
}

/** The requests and WebSockets that are passing to a thread's previews. They hold off its idle timeout. */
export class PreviewTraffic {
  readonly #open = new Set<Exchange>();
  #release: (() => void) | undefined;
  #lingering: ReturnType<typeof setTimeout> | null = null;

  constructor(private readonly lease: Lease) {}

  async pass(request: Request, port: number): Promise<Response> {
    const cut = new AbortController();
    const end = this.#begin({ port, cut });
    try {
      const { method, body } = request;
      const signal = AbortSignal.any([request.signal, cut.signal]);
      const headers = headersForBerthd(request);
      const response = await this.lease.fetch(`/v1/previews/${port}/proxy`, { method, headers, body, signal });
      if (response.webSocket) {
        const protocol = response.headers.get(protocolHeader);
        const webSocket = relaySocket(response.webSocket, end, cut.signal);
        return new Response(null, { status: 101, webSocket, headers: protocol ? { [protocolHeader]: protocol } : {} });
      }
      if (!response.body) {
        end();
        return response;
      }
      const { readable, writable } = streamLike(response);
      response.body.pipeTo(writable, { signal }).then(end, end);
      return new Response(readable, response);
    } catch (error) {
      end();
      throw error;
    }
  }

  /** Ends what is open to a port. */
  cut(port: number): void {
    for (const exchange of this.#open) if (exchange.port === port) exchange.cut.abort();
  }

  #begin(exchange: Exchange): () => void {
    clearTimeout(this.#lingering);
    this.#release ??= this.lease.hold();
    this.#open.add(exchange);
    return () => {
      if (!this.#open.delete(exchange) || this.#open.size > 0) return;
      this.#lingering = setTimeout(() => {
        this.#release?.();
        this.#release = undefined;
      }, holdLingerMs);
    };
  }
}

function headersForBerthd(request: Request): Headers {
  const headers = new Headers(request.headers);
  headers.set(authorizationHeader, headers.get("Authorization") ?? "");
  // The runtime would unpack and pack again at each hop. Cloudflare compresses for the browser in any case.
  headers.set("Accept-Encoding", "identity");
  headers.delete("Sec-WebSocket-Extensions");
  return headers;
}

/** Keeps a body's length known, which media players and progress bars need. */
function streamLike({ headers }: Response): TransformStream {
  const length = headers.has("Content-Encoding") ? null : headers.get("Content-Length");
  return length ? new FixedLengthStream(Number(length)) : new IdentityTransformStream();
}
