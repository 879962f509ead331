import { leaseIdOf, type Scope } from "../api/leases.ts";
import { Refusal, refusalFrom } from "../api/refusal.ts";
import type { Action, App, BerthEnv, Caller } from "../app/app.ts";
import { type Grant, threadOfToken } from "../object/thread/tokens.ts";
import { ObjectClient } from "../rpc/client.ts";
import { sameHash, sha256, tokenOf } from "../support/tokens.ts";

function unauthorized(): Refusal {
  return new Refusal(401, "unauthorized", "send the Worker's BERTH_API_TOKEN as a bearer token");
}

function forbidden(why: string): Refusal {
  return new Refusal(403, "forbidden", `a thread token cannot do this: ${why}`);
}

/** Who is asking: the API token's holder, a thread token's, or someone whom only the app can know. */
export async function identify(request: Request, env: BerthEnv): Promise<"api" | Grant | undefined> {
  const expected = env.BERTH_API_TOKEN?.trim();
  if (!expected)
    throw new Refusal(503, "token_not_set", "the Worker has no token: run wrangler secret put BERTH_API_TOKEN");
  const token = tokenOf(request) ?? "";
  const hash = await sha256(token);
  if (sameHash(hash, await sha256(expected))) return "api";
  const threadId = threadOfToken(token);
  if (!threadId) return undefined;
  const object = new ObjectClient(env, await leaseIdOf(threadId));
  const response = await object.ask("GET", `/thread/tokens/${hash}?${new URLSearchParams({ threadId })}`);
  if (!response.ok) throw response.status === 409 ? unauthorized() : await refusalFrom(response);
  return response.json<Grant>();
}

/** For routes that the app's own users never reach. */
export async function requireToken(request: Request, env: BerthEnv): Promise<"api" | Grant> {
  const who = await identify(request, env);
  if (!who) throw unauthorized();
  return who;
}

export async function requireApiToken(request: Request, env: BerthEnv): Promise<void> {
  if ((await requireToken(request, env)) !== "api") throw forbidden("it needs the API token");
}

export async function requireScope(grant: Grant, leaseId: string, scope: Scope | undefined): Promise<void> {
  if (!scope) throw forbidden("it needs the API token");
  if (leaseId !== (await leaseIdOf(grant.threadId))) throw forbidden("that is not its thread");
  if (!grant.scopes.includes(scope)) throw forbidden(`it was made without the scope "${scope}"`);
}

export interface ThreadGuard {
  who: "api" | Grant | undefined;
  /** Returns the run's `caller`. */
  admit(threadId: string, action: Action): Promise<Caller | undefined>;
}

/** Refuses at once whom no thread could admit, so that their body is never read. The guard decides the rest. */
export async function threadGuard<Env extends BerthEnv>(
  { authorize }: App<Env>,
  request: Request,
  env: Env,
): Promise<ThreadGuard> {
  const who = await identify(request, env);
  if (!who && !authorize) throw unauthorized();
  const admit: ThreadGuard["admit"] = async (threadId, action) => {
    if (who === "api") return undefined;
    if (who) {
      if (threadId !== who.threadId) throw forbidden("that is not its thread");
      if (action === "delete") throw forbidden("it needs the API token");
      if (action === "fork") await requireScope(who, await leaseIdOf(threadId), "fork");
      return who.caller;
    }
    const caller = await authorize?.({ request, env, token: tokenOf(request), threadId, action });
    if (!caller) throw new Refusal(401, "unauthorized", "the application does not admit this request to the thread");
    return caller;
  };
  return { who, admit };
}
