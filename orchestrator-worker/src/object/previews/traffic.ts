import type { Timings } from "../../app/timings.ts";
import { relaySocket, wantsWebSocket } from "../../http/sockets.ts";
import { pause } from "../../support/waiting.ts";
import type { Lease } from "../lease/lease.ts";

const authorizationHeader = "Berth-Preview-Authorization";
const protocolHeader = "Sec-WebSocket-Protocol";

/** Taking or releasing a hold writes to storage, so the requests of a page share one. */
const holdLingerMs = 1000;
const readBufferBytes = 64 * 1024;

interface Exchange {
  port: number;
  cut: AbortController;
}

/** The requests and WebSockets in progress to a thread's previews. They hold off its idle timeout. */
export class PreviewTraffic {
  readonly #open = new Set<Exchange>();
  #release: (() => void) | undefined;
  #lingering: ReturnType<typeof setTimeout> | null = null;
  /** Counts calls of `watchTunnels`, so that a newer watch ends the older. */
  #watches = 0;

  constructor(
    private readonly lease: Lease,
    private readonly timings: Timings,
  ) {}

  /** A quick tunnel's traffic bypasses the Worker, so this polls berthd and holds the lease while there is any. */
  async watchTunnels(): Promise<void> {
    this.#watches += 1;
    const watch = this.#watches;
    const { watchdogMs } = this.timings;
    let release = () => {};
    while (watch === this.#watches && this.lease.running) {
      const state = await this.lease
        .fetch("/v1/previews")
        .then((response) => response.json<{ previews?: unknown[]; quietMs: number }>())
        .catch(() => undefined);
      if (state && !state.previews?.length) break;
      const releasePrevious = release;
      release = state && state.quietMs <= 2 * watchdogMs ? this.lease.hold() : () => {};
      releasePrevious();
      await pause(watchdogMs);
    }
    release();
  }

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
      void this.#copy(response.body, writable, signal).then(() => {
        cut.abort();
        end();
      });
      return new Response(readable, response);
    } catch (error) {
      end();
      throw error;
    }
  }

  /** workerd learns that a visitor has left only by writing, so a silent answer must not hold the lease for ever. */
  async #copy(from: ReadableStream, to: WritableStream, signal: AbortSignal): Promise<void> {
    const reader = from.getReader({ mode: "byob" });
    const writer = to.getWriter();
    const stopped = Promise.withResolvers<never>();
    const stop = () => stopped.reject(new Error("the answer was cut short"));
    let moved = false;
    const watch = setInterval(() => {
      if (!moved) stop();
      moved = false;
    }, this.timings.previewSilenceMs);
    signal.addEventListener("abort", stop);
    const copyAll = async () => {
      for (;;) {
        const { done, value } = await reader.read(new Uint8Array(readBufferBytes));
        if (done) return writer.close();
        await writer.write(value);
        moved = true;
      }
    };
    try {
      await Promise.race([copyAll(), stopped.promise]);
    } catch (error) {
      void Promise.allSettled([reader.cancel(), writer.abort(error)]);
    } finally {
      clearInterval(watch);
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
  if (!wantsWebSocket(request)) headers.delete("Upgrade");
  // The runtime would take "100 Continue" for the answer.
  headers.delete("Expect");
  return headers;
}

/** Keeps a body's length known, which media players and progress bars need. */
function streamLike({ headers }: Response): TransformStream {
  const length = headers.has("Content-Encoding") ? null : headers.get("Content-Length");
  return length ? new FixedLengthStream(Number(length)) : new IdentityTransformStream();
}
