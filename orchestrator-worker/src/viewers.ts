import type { RunLog, RunRecord } from "./run-log.ts";
import { Bell, pause } from "./waiting.ts";

const keepAliveMs = 15_000;

/** A socket's place, which survives hibernation. */
interface Place {
  runId: string;
  lastSeq: number;
}

export function eventFrame(seq: number, line: string): string {
  return `{"seq":${seq},"chunk":${line}}`;
}

function statusFrame(record: RunRecord): string {
  return JSON.stringify({ type: "status", record });
}

export function isStatusFrame(line: string): boolean {
  return line.startsWith('{"type":"status"');
}

/** Serves the stored log, each viewer from its own cursor. No viewer waits for another, or touches the container. */
export class Viewers {
  readonly #stored = new Bell();
  readonly #sending = new WeakSet<WebSocket>();

  constructor(
    private readonly state: DurableObjectState,
    private readonly log: RunLog,
  ) {}

  /** Sends whatever the viewers have not had yet. */
  catchUp(): void {
    this.#stored.ring();
    for (const socket of this.state.getWebSockets()) void this.#send(socket);
  }

  acceptSocket(place: Place): Response {
    const { 0: client, 1: socket } = new WebSocketPair();
    this.state.acceptWebSocket(socket);
    socket.serializeAttachment(place);
    void this.#send(socket);
    return new Response(null, { status: 101, webSocket: client });
  }

  /** Events as lines, blank lines to keep alive, and last the status frame. It is read at the viewer's pace. */
  stream({ runId, lastSeq }: Place): Response {
    const encoder = new TextEncoder();
    const pull = async (controller: ReadableStreamDefaultController) => {
      const { status, lastSeq: stored } = this.log.get(runId);
      if (status === "running" && stored <= lastSeq) await this.#stored.wait(keepAliveMs);
      const lines = this.log.page(runId, lastSeq);
      lastSeq += lines.length;
      const record = this.log.get(runId);
      const finished = record.status !== "running" && record.lastSeq <= lastSeq;
      if (finished) lines.push(statusFrame(record));
      controller.enqueue(encoder.encode(`${lines.join("\n")}\n`));
      if (finished) controller.close();
    };
    return new Response(new ReadableStream({ pull }, { highWaterMark: 0 }));
  }

  async #send(socket: WebSocket): Promise<void> {
    if (this.#sending.has(socket)) return;
    this.#sending.add(socket);
    try {
      while (socket.readyState === WebSocket.OPEN && this.#sendPage(socket)) await pause(1);
    } catch (error) {
      console.error(error);
      if (socket.readyState === WebSocket.OPEN) socket.close(1011, "reconnect from your last seq");
    } finally {
      this.#sending.delete(socket);
    }
  }

  /** Reports whether there is more to send. */
  #sendPage(socket: WebSocket): boolean {
    const place: Place = socket.deserializeAttachment();
    for (const line of this.log.page(place.runId, place.lastSeq)) socket.send(eventFrame(++place.lastSeq, line));
    socket.serializeAttachment(place);
    const record = this.log.get(place.runId);
    if (record.lastSeq > place.lastSeq) return true;
    if (record.status !== "running") {
      socket.send(statusFrame(record));
      socket.close(1000);
    }
    return false;
  }
}
