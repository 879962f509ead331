import type { ThreadToken, TokenRequest } from "../../api/access.ts";
import { limits } from "../../api/limits.ts";
import { Refusal } from "../../api/refusal.ts";
import type { ObjectStorage } from "../../platform/storage.ts";
import { newThreadToken } from "../../rpc/addresses.ts";
import type { Grant } from "../../rpc/calls.ts";
import { sha256 } from "../../support/tokens.ts";

/** A thread's tokens, stored as hashes. They are deleted with the thread. */
export class ThreadTokens {
  constructor(private readonly storage: ObjectStorage) {}

  async create(threadId: string, { ttlSeconds, scopes, caller }: TokenRequest): Promise<ThreadToken> {
    const token = newThreadToken(threadId);
    const hash = await sha256(token);
    this.storage.migrate();
    this.storage.sql("DELETE FROM tokens WHERE expires_at <= ?", Date.now());
    const { count } = this.storage.sql<{ count: number }>("SELECT count(*) AS count FROM tokens").one();
    if (count >= limits.threadTokens) {
      throw new Refusal(
        429,
        "too_many_tokens",
        `the thread has ${limits.threadTokens} live tokens, which is the limit`,
      );
    }
    const ends = new Date(Date.now() + ttlSeconds * 1000);
    const grant: Grant = { threadId, scopes, caller, expiresAt: ends.toISOString() };
    this.storage.sql("INSERT INTO tokens VALUES (?, ?, ?)", hash, ends.getTime(), JSON.stringify(grant));
    return { token, expiresAt: grant.expiresAt };
  }

  check(hash: string): Grant {
    const query = "SELECT opens FROM tokens WHERE hash = ? AND expires_at > ?";
    const [row] = this.storage.blank ? [] : this.storage.sql<{ opens: string }>(query, hash, Date.now());
    if (!row) throw new Refusal(401, "unauthorized", "the thread token has expired, or is not one of this Worker's");
    return JSON.parse(row.opens);
  }
}
