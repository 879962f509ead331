import type { Scope, TokenRequest } from "../../api/leases.ts";
import { limits } from "../../api/limits.ts";
import { Refusal } from "../../api/refusal.ts";
import type { Caller } from "../../app/app.ts";
import { isBlank, migrate } from "../../platform/storage.ts";
import { newToken, sha256 } from "../../support/tokens.ts";

/** What a thread token opens. */
export interface Grant {
  threadId: string;
  scopes: Scope[];
  caller: Caller;
  expiresAt: string;
}

/** A token names its thread, which leads to the Durable Object that knows it. It is fit to be a subprotocol. */
export function threadOfToken(token: string): string | undefined {
  const hex = /^thread\.((?:[0-9a-f]{2}){1,256})\.[0-9a-f]{64}$/.exec(token)?.[1];
  return hex && new TextDecoder().decode(Uint8Array.fromHex(hex));
}

/** A thread's tokens, stored as hashes. They go with it. */
export class ThreadTokens {
  constructor(private readonly storage: DurableObjectStorage) {}

  async make(threadId: string, { ttlSeconds, scopes, caller }: TokenRequest) {
    const token = `thread.${new TextEncoder().encode(threadId).toHex()}.${newToken()}`;
    const hash = await sha256(token);
    const { sql } = this.storage;
    migrate(this.storage);
    sql.exec("DELETE FROM tokens WHERE expires_at <= ?", Date.now());
    if (Number(sql.exec("SELECT count(*) AS count FROM tokens").one().count) >= limits.threadTokens) {
      throw new Refusal(
        429,
        "too_many_tokens",
        `the thread has ${limits.threadTokens} live tokens, which is the limit`,
      );
    }
    const ends = new Date(Date.now() + ttlSeconds * 1000);
    const grant: Grant = { threadId, scopes, caller, expiresAt: ends.toISOString() };
    sql.exec("INSERT INTO tokens VALUES (?, ?, ?)", hash, ends.getTime(), JSON.stringify(grant));
    return { token, expiresAt: grant.expiresAt };
  }

  check(hash: string): Grant {
    const query = "SELECT opens FROM tokens WHERE hash = ? AND expires_at > ?";
    const [row] = isBlank(this.storage) ? [] : this.storage.sql.exec<{ opens: string }>(query, hash, Date.now());
    if (!row) throw new Refusal(401, "unauthorized", "the thread token has expired, or is not one of this Worker's");
    return JSON.parse(row.opens);
  }
}
