// How a run's log travels from the Durable Object to the gateway.
import type { RunRecord } from "../api/runs.ts";

/**
 * On a WebSocket, a message is a page of frames, one a line. After about `windowSize` characters the object sends
 * `windowMarker`, and sends no more until the gateway sends it back.
 */
export const windowMarker = "?";
export const windowSize = 1024 * 1024;

/** No event has the type "status", so no line of berthd's begins so, whatever the order of its keys. */
const statusPrefix = '{"type":"status",';

/** Wraps a stored line as an `EventFrame`, without parsing it. */
export function eventFrame(seq: number, line: string): string {
  return `{"seq":${seq},"chunk":${line}}`;
}

export function statusFrame(record: RunRecord): string {
  return `${statusPrefix}"record":${JSON.stringify(record)}}`;
}

/** Tells what `statusFrame` made from the events before it. */
export function isStatusFrame(line: string): boolean {
  return line.startsWith(statusPrefix);
}
