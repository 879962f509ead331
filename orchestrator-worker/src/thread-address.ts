import * as z from "zod";
import type { Action, App, BerthEnv } from "./app.ts";
import { threadGuard } from "./auth.ts";
import { parse } from "./bodies.ts";
import { ObjectClient } from "./object-client.ts";
import { freeId, leaseIdOf } from "./requests.ts";

const threadParameter = z.object({ threadId: freeId });

/** A thread's Durable Object, and the query that every path in it needs. */
export async function findThread(env: BerthEnv, id: string | undefined) {
  const { threadId } = parse(threadParameter, { threadId: id });
  const object = new ObjectClient(env, await leaseIdOf(threadId));
  return { threadId, object, query: `?${new URLSearchParams({ threadId })}` };
}

export type ThreadAddress = Awaited<ReturnType<typeof findThread>>;

/** Finds a thread for a request that may do that to it. */
export async function enterThread<Env extends BerthEnv>(
  app: App<Env>,
  request: Request,
  env: Env,
  id: string | undefined,
  action: Action,
): Promise<ThreadAddress> {
  const { admit } = await threadGuard(app, request, env);
  const thread = await findThread(env, id);
  await admit(thread.threadId, action);
  return thread;
}
