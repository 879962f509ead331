import type { HibernatingSockets } from "../../platform/platform.ts";
import { eventFrame, statusFrame, windowMarker, windowSize } from "../../rpc/frames.ts";
import { Bell } from "../../support/waiting.ts";
import type { RunLog } from "./log.ts";

const keepAliveMs = 15_000;

interface Cursor {
  runId: string;
  lastSeq: number;
}

/** Kept on the socket, so that it survives hibernation. */
interface SocketCursor extends Cursor {
  /** Characters sent since the gateway last returned the marker. */
  unconfirmed: number;
}

/** Serves the stored log, each viewer from its own cursor. No viewer waits for another, or touches the container. */
export class Viewers {
  readonly #stored = new Bell();

  constructor(
    private readonly sockets: HibernatingSockets,
    private readonly log: RunLog,
  ) {}

  /** Sends whatever the viewers have not had yet. */
  catchUp(): void {
    this.#stored.ring();
    for (const socket of this.sockets.getWebSockets()) this.#send(socket, socket.deserializeAttachment());
  }

  acceptSocket(cursor: Cursor): Response {
    const { 0: client, 1: socket } = new WebSocketPair();
    this.sockets.acceptWebSocket(socket);
    this.#send(socket, { ...cursor, unconfirmed: 0 });
    return new Response(null, { status: 101, webSocket: client });
  }

  /** Events as lines, blank lines to keep alive, and last the status frame. It is read at the viewer's pace. */
  stream(cursor: Cursor): Response {
    const { runId } = cursor;
    let { lastSeq } = cursor;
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

  /** The gateway has passed on what it was sent. */
  drained(socket: WebSocket): void {
    this.#send(socket, { ...socket.deserializeAttachment(), unconfirmed: 0 });
  }

  #send(socket: WebSocket, cursor: SocketCursor): void {
    if (socket.readyState !== WebSocket.OPEN) return;
    try {
      while (cursor.unconfirmed < windowSize) {
        const lines = this.log.page(cursor.runId, cursor.lastSeq);
        if (lines.length === 0) break;
        const firstSeq = cursor.lastSeq + 1;
        const page = lines.map((line, index) => eventFrame(firstSeq + index, line)).join("\n");
        socket.send(page);
        cursor.lastSeq += lines.length;
        cursor.unconfirmed += page.length;
        if (cursor.unconfirmed >= windowSize) socket.send(windowMarker);
      }
      socket.serializeAttachment(cursor);
      const record = this.log.get(cursor.runId);
      if (record.status !== "running" && record.lastSeq <= cursor.lastSeq) {
        socket.send(statusFrame(record));
        socket.close(1000);
      }
    } catch (error) {
      console.error(error);
      if (socket.readyState === WebSocket.OPEN) socket.close(1011, "reconnect from your last seq");
    }
  }
}
