import { type Context, Hono } from "hono";
import * as z from "zod";
import type { Access, App, BerthEnv } from "./app.ts";
import { requireApiToken, threadGuard } from "./auth.ts";
import { byteLength, parse, readJson, tooLarge, withKnownLength } from "./bodies.ts";
import type { NewLease } from "./lease.ts";
import { limits } from "./limits.ts";
import { ObjectClient } from "./object-client.ts";
import { errorResponse, invalid, Refusal } from "./refusal.ts";
import * as requests from "./requests.ts";
import { upgrade, wantsWebSocket } from "./sockets.ts";
import { type SseForm, serveEvents } from "./sse.ts";
import type { NewRun } from "./thread.ts";
import { serveViewer } from "./viewer-socket.ts";

type Routes<Env extends BerthEnv> = Hono<{ Bindings: Env }>;

/** berthd's container routes, served under a lease. */
const containerRoutes = {
  "exec-stream": ["POST"],
  files: ["GET"],
  archive: ["GET", "POST"],
  list: ["GET"],
  terminal: ["GET"],
  tunnels: ["GET"],
  "tunnels/:connection": ["GET"],
  harnesses: ["GET"],
};

const leaseParameter = z.object({ id: requests.leaseId });
const threadParameter = z.object({ threadId: requests.freeId });
const health = { ok: true, runner: "cloudflare" };

/** The Worker's public routes: each checks who is asking, and finds the Durable Object that answers. */
export function gateway<Env extends BerthEnv>(app: App<Env>): Routes<Env> {
  const routes: Routes<Env> = new Hono();
  routes.onError(errorResponse);
  routes.notFound(() => errorResponse(new Refusal(404, "not_found", "there is no such route for this method")));
  routes.get("/health", () => Response.json(health));
  addLeaseRoutes(routes);
  addRunRoutes(routes, app);
  return routes;
}

function addLeaseRoutes<Env extends BerthEnv>(routes: Routes<Env>): void {
  const objectOf = (c: Context<{ Bindings: Env }>) => new ObjectClient(c.env, parse(leaseParameter, c.req.param()).id);
  routes.use("/v1/*", async (c, next) => {
    await requireApiToken(c.req.raw, c.env);
    await next();
  });
  routes.get("/v1/readiness", () => Response.json({ ...health, instanceTypes: requests.instanceTypes }));
  routes.post("/v1/sandboxes", async (c) => {
    const body = await readJson(c.req.raw, limits.leaseRequest);
    const { id } = parse(requests.leaseNaming, body);
    const lease: NewLease = {
      ...parse(requests.leaseSettings, body),
      id,
      creation: crypto.randomUUID(),
      owner: "client",
    };
    return new ObjectClient(c.env, id).ask("POST", "/v1/sandboxes", lease);
  });
  for (const method of ["GET", "DELETE"]) {
    routes.on(method, "/v1/sandboxes/:id", (c) => objectOf(c).ask(method, c.req.path));
  }
  routes.post("/v1/sandboxes/:id/files", async (c) => objectOf(c).pass(await withKnownLength(c.req.raw)));
  for (const [route, methods] of Object.entries({ snapshots: ["POST"], ...containerRoutes })) {
    routes.on(methods, `/v1/sandboxes/:id/${route}`, (c) => objectOf(c).pass(c.req.raw));
  }
}

/** A thread's Durable Object, and the paths that lead to its parts. */
async function findThread(env: BerthEnv, id: string | undefined) {
  const { threadId } = parse(threadParameter, { threadId: id });
  const query = `?${new URLSearchParams({ threadId })}`;
  const object = new ObjectClient(env, await requests.leaseIdOf(threadId));
  const runPath = (runId: string, rest = "") => `/runs/${encodeURIComponent(runId)}${rest}${query}`;
  const streamPath = (runId: string, lastSeq: number) => `${runPath(runId, "/stream")}&lastSeq=${lastSeq}`;
  const events = (runId: string, lastSeq: number, form: SseForm) =>
    serveEvents((seq) => object.open(streamPath(runId, seq)), lastSeq, form);
  return { threadId, object, query, runPath, streamPath, events };
}

function addRunRoutes<Env extends BerthEnv>(routes: Routes<Env>, app: App<Env>): void {
  type Call = Context<{ Bindings: Env }>;
  const enter = async (c: Call, action: Access<Env>["action"], threadId = c.req.query("threadId")) => {
    const admit = await threadGuard(app, c.req.raw, c.env);
    const thread = await findThread(c.env, threadId);
    await admit(thread.threadId, action);
    return thread;
  };
  const ask = (method: string, action: Access<Env>["action"], rest?: string) => async (c: Call) => {
    const { object, runPath } = await enter(c, action);
    return object.ask(method, runPath(c.req.param("runId") ?? "", rest));
  };
  const pass = (action: Access<Env>["action"]) => async (c: Call) => (await enter(c, action)).object.pass(c.req.raw);

  routes.post("/runs", async (c) => (await startRun(app, c.req.raw, c.env, requests.runRequest)).response);
  routes.post("/agent", async (c) => {
    const { response, thread, runId } = await startRun(app, c.req.raw, c.env, requests.agentRequest);
    return response.ok ? thread.events(runId, -1, "events") : response;
  });
  routes.get("/runs/:runId", ask("GET", "read"));
  routes.get("/runs/:runId/stream", async (c) => {
    const { object, streamPath, events } = await enter(c, "read");
    const runId = c.req.param("runId");
    const { lastSeq } = parse(requests.cursor, {
      lastSeq: c.req.header("Last-Event-ID") || c.req.query("lastSeq") || "-1",
    });
    if (wantsWebSocket(c.req.raw)) {
      const response = await object.open(streamPath(runId, lastSeq), { Upgrade: "websocket" });
      return response.webSocket ? upgrade(c.req.raw, serveViewer(response.webSocket)) : response;
    }
    if (c.req.header("Accept")?.includes("text/event-stream")) return events(runId, lastSeq, "frames");
    throw invalid("open a WebSocket, or send Accept: text/event-stream");
  });
  routes.post("/runs/:runId/cancel", ask("POST", "run", "/cancel"));
  routes.post("/runs/:runId/messages", pass("run"));
  routes.post("/runs/:runId/approvals/:approvalId", pass("run"));
  routes.get("/runs/:runId/content/:number", pass("read"));
  routes.get("/runs/:runId/patch", pass("read"));
  routes.on(["POST", "DELETE"], "/tool-exec/:runId", async (c) => {
    return (await findThread(c.env, c.req.query("threadId"))).object.pass(c.req.raw);
  });
  routes.on(["GET", "DELETE"], "/threads/:threadId", async (c) => {
    const deleting = c.req.method === "DELETE";
    const { object, query } = await enter(c, deleting ? "delete" : "read", c.req.param("threadId"));
    return object.ask(deleting ? "DELETE" : "GET", `/thread${query}`);
  });
}

async function startRun<Env extends BerthEnv>(
  app: App<Env>,
  request: Request,
  env: Env,
  schema: z.ZodType<requests.RunRequest>,
) {
  const admit = await threadGuard(app, request, env);
  const {
    threadId,
    runId = crypto.randomUUID(),
    messages,
    metadata,
  } = parse(schema, await readJson(request, limits.body));
  const info = { runId, threadId, metadata: metadata ?? {}, caller: await admit(threadId, "run") };
  if (byteLength(JSON.stringify(info)) > limits.runContext) throw tooLarge("metadata", limits.runContext);
  const thread = await findThread(env, threadId);
  const toolExecUrl = `${callbackOrigin(request, env)}/tool-exec/${encodeURIComponent(runId)}${thread.query}`;
  const run: NewRun = { info, leaseId: thread.object.leaseId, toolExecUrl, messages };
  return { thread, runId, response: await thread.object.ask("POST", `/runs${thread.query}`, run) };
}

function callbackOrigin(request: Request, env: BerthEnv): string {
  const configured = env.PUBLIC_HOSTNAME?.trim();
  const url = URL.parse(configured ? `https://${configured}` : request.url);
  if (!url || configured?.includes("/")) {
    throw new Refusal(500, "misconfigured", "PUBLIC_HOSTNAME must be a host name, such as berth.example.com");
  }
  const loopback = /^((.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])$/.test(url.hostname);
  return loopback ? `http://host.docker.internal:${url.port || 80}` : url.origin;
}
