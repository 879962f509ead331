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

/** Returns a socket to hand out in place of `inner`, so that its closing passes through this code. */
export function relaySocket(inner: WebSocket, onClose = () => {}): WebSocket {
  const { 0: client, 1: outer } = new WebSocketPair();
  for (const [from, to] of [
    [inner, outer],
    [outer, inner],
  ] as const) {
    const close = (code: number, reason: string) => {
      onClose();
      // These two describe a close, and may not be sent as one.
      if (to.readyState === WebSocket.OPEN) to.close(code === 1005 ? 1000 : code === 1006 ? 1011 : code, reason);
    };
    from.binaryType = "arraybuffer";
    from.accept();
    from.addEventListener("message", ({ data }) => to.readyState === WebSocket.OPEN && to.send(data));
    from.addEventListener("close", ({ code, reason }) => close(code, reason));
    from.addEventListener("error", () => close(1011, "the connection broke"));
  }
  return client;
}
