import { closeLike } from "../http/sockets.ts";
import { windowMarker, windowSize } from "../rpc/frames.ts";
import { pause } from "../support/waiting.ts";

/** A socket gives no signal when it has drained. */
const drainPollMs = 50;

/**
 * Returns the viewer's end of a socket to the Durable Object. `inner` cannot be handed on: workerd leaves
 * a hibernatable socket's connection open after the closing handshake, and clients wait for that.
 */
export function serveViewer(inner: WebSocket): WebSocket {
  const { 0: client, 1: outer } = new WebSocketPair();
  closeLike(inner, outer);
  closeLike(outer, inner);
  inner.addEventListener("message", async ({ data }) => {
    if (outer.readyState !== WebSocket.OPEN) return;
    if (data !== windowMarker) {
      for (const frame of String(data).split("\n")) outer.send(frame);
      return;
    }
    while (outer.readyState === WebSocket.OPEN && outer.bufferedAmount > windowSize) await pause(drainPollMs);
    if (inner.readyState === WebSocket.OPEN) inner.send(windowMarker);
  });
  inner.accept();
  outer.accept();
  return client;
}
