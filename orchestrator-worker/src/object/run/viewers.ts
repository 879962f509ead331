import { marker, windowSize } from "../../gateway/viewer-socket.ts";
import { Bell } from "../../support/waiting.ts";
import type { RunLog, RunRecord } from "./log.ts";

const keepAliveMs = 15_000;

interface Place {
  runId: string;
  lastSeq: number;
}

/** Kept on the socket, so that it survives hibernation. */
interface SocketPlace extends Place {
  /** Characters sent since the gateway last returned the marker. */
  unconfirmed: number;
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

  constructor(
    private readonly state: DurableObjectState,
    private readonly log: RunLog,
  ) {}

  /** Sends whatever the viewers have not had yet. */
  catchUp(): void {
    this.#stored.ring();
    for (const socket of this.state.getWebSockets()) this.#send(socket, socket.deserializeAttachment());
  }

  acceptSocket(place: Place): Response {
    const { 0: client, 1: socket } = new WebSocketPair();
    this.state.acceptWebSocket(socket);
    this.#send(socket, { ...place, unconfirmed: 0 });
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

  /** The gateway has passed on what it was sent. */
  drained(socket: WebSocket): void {
    this.#send(socket, { ...socket.deserializeAttachment(), unconfirmed: 0 });
  }

  #send(socket: WebSocket, place: SocketPlace): void {
    if (socket.readyState !== WebSocket.OPEN) return;
    try {
      while (place.unconfirmed < windowSize) {
        const frames = this.log.page(place.runId, place.lastSeq).map((line) => eventFrame(++place.lastSeq, line));
        if (frames.length === 0) break;
        const page = frames.join("\n");
        socket.send(page);
        place.unconfirmed += page.length;
        if (place.unconfirmed >= windowSize) socket.send(marker);
      }
      socket.serializeAttachment(place);
      const record = this.log.get(place.runId);
      if (record.status !== "running" && record.lastSeq <= place.lastSeq) {
        socket.send(statusFrame(record));
        socket.close(1000);
      }
    } catch (error) {
      console.error(error);
      if (socket.readyState === WebSocket.OPEN) socket.close(1011, "reconnect from your last seq");
    }
  }
}
