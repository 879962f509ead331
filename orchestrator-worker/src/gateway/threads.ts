import type { Context } from "hono";
import * as requests from "../api/leases.ts";
import { limits } from "../api/limits.ts";
import { Refusal } from "../api/refusal.ts";
import type { Action, App, BerthEnv } from "../app/app.ts";
import { offerTo } from "../app/choices.ts";
import { parse, readJson } from "../http/bodies.ts";
import type { NewFork } from "../object/thread/fork.ts";
import { requireApiToken, requireToken, threadGuard } from "./auth.ts";
import type { Routes } from "./gateway.ts";
import { enterThread, findThread } from "./thread-address.ts";

export function addThreadRoutes<Env extends BerthEnv>(routes: Routes<Env>, app: App<Env>): void {
  type Call = Context<{ Bindings: Env }>;
  const enter = (c: Call, action: Action) => enterThread(app, c.req.raw, c.env, c.req.param("threadId"), action);
  const ask = (method: string, action: Action, path: string) => async (c: Call) => {
    const { object, query } = await enter(c, action);
    return object.ask(method, path + query);
  };

  routes.get("/access", async (c) => {
    const who = await requireToken(c.req.raw, c.env);
    const { threadId, scopes = requests.scopes, expiresAt } = who === "api" ? {} : who;
    const { harnesses, settings } = offerTo(app, c.env, who === "api");
    const listed = Object.entries(harnesses).map(([name, model]) => ({ name, model }));
    return Response.json({ threadId, scopes, expiresAt, harnesses: listed, settings });
  });
  routes.get("/threads/:threadId", async (c) => {
    const { object, query } = await enter(c, "read");
    return object.ask("GET", `/thread${query}&runs=${parse(requests.listing, c.req.query()).runs}`);
  });
  routes.delete("/threads/:threadId", ask("DELETE", "delete", "/thread"));
  routes.post("/threads/:threadId/sleep", ask("POST", "run", "/thread/sleep"));
  routes.post("/threads/:threadId/wake", ask("POST", "run", "/thread/wake"));
  routes.post("/threads/:threadId/fork", (c) => fork(app, c.req.raw, c.env, c.req.param("threadId")));
  routes.post("/threads/:threadId/tokens", async (c) => {
    await requireApiToken(c.req.raw, c.env);
    const { object, query } = await findThread(c.env, c.req.param("threadId"));
    const request = parse(requests.tokenRequest, await readJson(c.req.raw, limits.leaseRequest));
    return object.ask("POST", `/thread/tokens${query}`, request);
  });
  routes.get("/threads/:threadId/artifacts", async (c) => {
    const { object, query } = await enter(c, "read");
    const { after } = parse(requests.page, { after: c.req.query("after") || "0" });
    return object.ask("GET", `/thread/artifacts${query}&after=${after}`);
  });
  routes.get("/threads/:threadId/artifacts/:artifactId", async (c) => {
    const { object, query } = await enter(c, "read");
    return object.open(`/thread/artifacts/${encodeURIComponent(c.req.param("artifactId"))}${query}`);
  });
}

async function fork<Env extends BerthEnv>(app: App<Env>, request: Request, env: Env, id: string): Promise<Response> {
  const { who, admit } = await threadGuard(app, request, env);
  const origin = await findThread(env, id);
  await admit(origin.threadId, "fork");
  const { threadId: named } = parse(requests.forkRequest, await readJson(request, limits.leaseRequest));
  const hasThreadToken = typeof who === "object";
  // Its holder could otherwise prepare the workspace of a thread that someone else is about to start.
  if (hasThreadToken && named !== undefined && !named.startsWith(`${origin.threadId}.`)) {
    const rule = `leave it out, or begin it with "${origin.threadId}."`;
    throw new Refusal(403, "forbidden", `threadId: a thread token cannot choose any id; ${rule}`);
  }
  const { threadId, object, query } = await findThread(env, named ?? crypto.randomUUID());
  if (!hasThreadToken) await admit(threadId, "run");
  const from = { threadId: origin.threadId, leaseId: origin.object.leaseId };
  const copy: NewFork = { threadId, leaseId: object.leaseId, creation: crypto.randomUUID(), from };
  return object.ask("POST", `/thread/fork${query}`, copy);
}
