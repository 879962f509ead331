import { socketToken } from "./sockets.ts";

/** The token in a request's Authorization header, or else in its WebSocket subprotocols. */
export function tokenOf(request: Request): string | undefined {
  return /^Bearer +(.+)$/i.exec(request.headers.get("Authorization") ?? "")?.[1] ?? socketToken(request);
}
