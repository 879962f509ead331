import type { Access, App, BerthEnv, Caller } from "./app.ts";
import { Refusal } from "./refusal.ts";
import { sameHash, sha256, tokenOf } from "./tokens.ts";

function unauthorized(): Refusal {
  return new Refusal(401, "unauthorized", "send the Worker's BERTH_API_TOKEN as a bearer token");
}

async function hasApiToken(request: Request, env: BerthEnv): Promise<boolean> {
  const expected = env.BERTH_API_TOKEN?.trim();
  if (!expected)
    throw new Refusal(503, "token_not_set", "the Worker has no token: run wrangler secret put BERTH_API_TOKEN");
  return sameHash(await sha256(tokenOf(request) ?? ""), await sha256(expected));
}

export async function requireApiToken(request: Request, env: BerthEnv): Promise<void> {
  if (!(await hasApiToken(request, env))) throw unauthorized();
}

type ThreadGuard = (threadId: string, action: Access<unknown>["action"]) => Promise<Caller | undefined>;

/** Refuses at once whom no thread could admit, so that their body is never read. The guard decides the rest. */
export async function threadGuard<Env extends BerthEnv>(
  app: App<Env>,
  request: Request,
  env: Env,
): Promise<ThreadGuard> {
  if (await hasApiToken(request, env)) return async () => undefined;
  const { authorize } = app;
  if (!authorize) throw unauthorized();
  return async (threadId, action) => {
    const caller = await authorize({ request, env, token: tokenOf(request), threadId, action });
    if (!caller) throw new Refusal(401, "unauthorized", "the application does not admit this request to the thread");
    return caller;
  };
}
