import { limits } from "../api/limits.ts";

const tokenProtocol = "bearer.";

function offeredProtocols(request: Request): string[] {
  return (request.headers.get("Sec-WebSocket-Protocol") ?? "").split(",").map((name) => name.trim());
}

/** Browsers cannot set headers on a WebSocket, so its token may be a subprotocol named `bearer.<token>`. */
export function socketToken(request: Request): string | undefined {
  return offeredProtocols(request)
    .find((name) => name.startsWith(tokenProtocol))
    ?.slice(tokenProtocol.length);
}

export function wantsWebSocket(request: Request): boolean {
  return request.headers.get("Upgrade")?.toLowerCase() === "websocket";
}

/** A browser drops a WebSocket unless one of its subprotocols is chosen. The token is the last choice. */
export function upgrade(request: Request, webSocket: WebSocket): Response {
  const offered = offeredProtocols(request);
  const chosen = offered.find((name) => !name.startsWith(tokenProtocol)) ?? offered[0];
  return new Response(null, { status: 101, webSocket, headers: chosen ? { "Sec-WebSocket-Protocol": chosen } : {} });
}

/** Closes `follower` when `leader` closes or breaks, and then calls `onClose`. */
export function closeLike(leader: WebSocket, follower: WebSocket, onClose = () => {}): void {
  const close = (code: number, reason: string) => {
    // These two describe a close, and may not be sent as one.
    const sendable = code === 1005 ? 1000 : code === 1006 ? 1011 : code;
    if (follower.readyState === WebSocket.OPEN) follower.close(sendable, reason);
    onClose();
  };
  leader.addEventListener("close", ({ code, reason }) => close(code, reason));
  leader.addEventListener("error", () => close(1011, "the connection broke"));
}

/** Returns a socket to hand out in place of `inner`, which would not tell when it closes. `cut` closes both. */
export function relaySocket(inner: WebSocket, onClose: () => void, cut?: AbortSignal): WebSocket {
  const { 0: client, 1: outer } = new WebSocketPair();
  const closeBoth = (code: number, reason: string) => {
    for (const socket of [inner, outer]) if (socket.readyState === WebSocket.OPEN) socket.close(code, reason);
    onClose();
  };
  cut?.addEventListener("abort", () => closeBoth(1008, "access was revoked"));
  for (const [from, to] of [
    [inner, outer],
    [outer, inner],
  ] as const) {
    closeLike(from, to, onClose);
    from.binaryType = "arraybuffer";
    from.addEventListener("message", ({ data }) => {
      if (to.readyState !== WebSocket.OPEN) return;
      if (to.bufferedAmount <= limits.socketBacklog) return to.send(data);
      // A WebSocket cannot be told to wait.
      closeBoth(1013, `the reader is over ${limits.socketBacklog} bytes behind`);
    });
    from.accept();
  }
  return client;
}
