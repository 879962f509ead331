import * as z from "zod";
import { freeId, leaseIdOf } from "../api/leases.ts";
import type { Action, App, BerthEnv } from "../app/app.ts";
import { parse } from "../http/bodies.ts";
import { ObjectClient } from "../rpc/client.ts";
import { threadGuard } from "./auth.ts";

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
