// How a thread's id, or one of its tokens, leads to its Durable Object.

import { leaseId } from "../api/fields.ts";
import { newToken, sha256 } from "../support/tokens.ts";

/** A Durable Object is named by its lease's id. That is the thread's id, or a hash if a lease could not have it. */
export async function leaseIdOf(threadId: string): Promise<string> {
  return leaseId.safeParse(threadId).success ? threadId : `thread-${await sha256(threadId)}`;
}

/** A token names its thread in hex, so that it needs no directory and is a valid WebSocket subprotocol. */
export function newThreadToken(threadId: string): string {
  return `thread.${new TextEncoder().encode(threadId).toHex()}.${newToken()}`;
}

export function threadOfToken(token: string): string | undefined {
  const hex = /^thread\.((?:[0-9a-f]{2}){1,256})\.[0-9a-f]{64}$/.exec(token)?.[1];
  return hex && new TextDecoder().decode(Uint8Array.fromHex(hex));
}
