import { closeLike } from "../http/sockets.ts";
import { pause } from "../support/waiting.ts";

/**
 * Between the Durable Object and the gateway, a message is a page of frames, one a line. After about
 * `windowSize` characters the object sends `marker`, and sends no more until that comes back.
 */
export const marker = "?";
export const windowSize = 1024 * 1024;

/** A socket gives no signal when it has drained. */
const drainPollMs = 50;

/**
 * Returns the viewer's end of a socket to the Durable Object. It cannot simply be handed on: workerd leaves
 * a hibernatable socket's connection open after the closing handshake, and clients wait for that.
 */
export function serveViewer(inner: WebSocket): WebSocket {
  const { 0: client, 1: outer } = new WebSocketPair();
  closeLike(inner, outer);
  closeLike(outer, inner);
  inner.addEventListener("message", async ({ data }) => {
    if (outer.readyState !== WebSocket.OPEN) return;
    if (data !== marker) {
      for (const frame of String(data).split("\n")) outer.send(frame);
      return;
    }
    while (outer.readyState === WebSocket.OPEN && outer.bufferedAmount > windowSize) await pause(drainPollMs);
    if (inner.readyState === WebSocket.OPEN) inner.send(marker);
  });
  inner.accept();
  outer.accept();
  return client;
}
