import type { Context } from "hono";
import type * as z from "zod";
import * as requests from "../api/leases.ts";
import { limits } from "../api/limits.ts";
import { invalid, Refusal } from "../api/refusal.ts";
import type { Action, App, BerthEnv } from "../app/app.ts";
import { admitChoices, offerTo } from "../app/choices.ts";
import { byteLength, parse, readJson, tooLarge } from "../http/bodies.ts";
import { upgrade, wantsWebSocket } from "../http/sockets.ts";
import type { NewRun } from "../object/thread/thread.ts";
import { threadGuard } from "./auth.ts";
import type { Routes } from "./gateway.ts";
import { type SseForm, serveEvents } from "./sse.ts";
import { enterThread, findThread, type ThreadAddress } from "./thread-address.ts";
import { serveViewer } from "./viewer-socket.ts";

function runPath({ query }: ThreadAddress, runId: string, rest = ""): string {
  return `/runs/${encodeURIComponent(runId)}${rest}${query}`;
}

function streamPath(thread: ThreadAddress, runId: string, lastSeq: number): string {
  return `${runPath(thread, runId, "/stream")}&lastSeq=${lastSeq}`;
}

function events(thread: ThreadAddress, runId: string, lastSeq: number, form: SseForm): Promise<Response> {
  return serveEvents((seq) => thread.object.open(streamPath(thread, runId, seq)), lastSeq, form);
}

export function addRunRoutes<Env extends BerthEnv>(routes: Routes<Env>, app: App<Env>): void {
  type Call = Context<{ Bindings: Env }>;
  const enter = (c: Call, action: Action) => enterThread(app, c.req.raw, c.env, c.req.query("threadId"), action);
  const ask = (method: string, action: Action, rest?: string) => async (c: Call) => {
    const thread = await enter(c, action);
    return thread.object.ask(method, runPath(thread, c.req.param("runId") ?? "", rest));
  };
  const pass = (action: Action) => async (c: Call) => (await enter(c, action)).object.pass(c.req.raw);

  routes.post("/runs", async (c) => (await startRun(app, c.req.raw, c.env, requests.runRequest)).response);
  routes.post("/agent", async (c) => {
    const { response, thread, runId } = await startRun(app, c.req.raw, c.env, requests.agentRequest);
    return response.ok ? events(thread, runId, -1, "events") : response;
  });
  routes.get("/runs/:runId", ask("GET", "read"));
  routes.get("/runs/:runId/stream", async (c) => {
    const thread = await enter(c, "read");
    const runId = c.req.param("runId");
    const { lastSeq } = parse(requests.cursor, {
      lastSeq: c.req.header("Last-Event-ID") || c.req.query("lastSeq") || "-1",
    });
    if (wantsWebSocket(c.req.raw)) {
      const response = await thread.object.open(streamPath(thread, runId, lastSeq), { Upgrade: "websocket" });
      return response.webSocket ? upgrade(c.req.raw, serveViewer(response.webSocket)) : response;
    }
    if (c.req.header("Accept")?.includes("text/event-stream")) return events(thread, runId, lastSeq, "frames");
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
}

async function startRun<Env extends BerthEnv>(
  app: App<Env>,
  request: Request,
  env: Env,
  schema: z.ZodType<requests.RunRequest>,
) {
  const { who, admit } = await threadGuard(app, request, env);
  const body = parse(schema, await readJson(request, limits.body));
  const { threadId, runId = crypto.randomUUID(), messages, metadata } = body;
  const [traceparent, tracestate] = ["traceparent", "tracestate"].map((name) => request.headers.get(name) ?? undefined);
  const info = {
    runId,
    threadId,
    metadata: metadata ?? {},
    caller: await admit(threadId, "run"),
    traceparent,
    tracestate,
  };
  if (byteLength(JSON.stringify(info)) > limits.runContext) throw tooLarge("metadata", limits.runContext);
  const choices = admitChoices(offerTo(app, env, who === "api"), body.choices ?? {});
  if (byteLength(JSON.stringify(choices)) > limits.choices) throw tooLarge("choices", limits.choices);
  const thread = await findThread(env, threadId);
  const toolExecUrl = `${callbackOrigin(request, env)}/tool-exec/${encodeURIComponent(runId)}${thread.query}`;
  const run: NewRun = { info: { ...info, choices }, leaseId: thread.object.leaseId, toolExecUrl, messages };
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
