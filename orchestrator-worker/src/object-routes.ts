import { Hono } from "hono";
import { parse, readJson } from "./bodies.ts";
import { relayExec } from "./exec-relay.ts";
import { forward } from "./forward.ts";
import type { Lease } from "./lease.ts";
import { limits } from "./limits.ts";
import { errorResponse, Refusal } from "./refusal.ts";
import { jsonObject, snapshotRequest } from "./requests.ts";
import type { RunLog } from "./run-log.ts";
import { wantsWebSocket } from "./sockets.ts";
import type { NewRun, Thread } from "./thread.ts";
import type { Viewers } from "./viewers.ts";

/** The Durable Object's side of the lease routes. Only the gateway can reach it. */
export function leaseRoutes(lease: Lease): Hono {
  const routes = new Hono().onError(errorResponse).basePath("/v1/sandboxes");
  routes.post("/", async (c) => Response.json(await lease.create(await c.req.json())));
  routes.get("/:id", async () => Response.json(await lease.status()));
  routes.delete("/:id", async () => Response.json(await lease.stop()));
  routes.post("/:id/snapshots", async (c) => {
    const { name } = parse(snapshotRequest, await readJson(c.req.raw, limits.leaseRequest));
    return Response.json(await lease.snapshot(name));
  });
  routes.post("/:id/exec-stream", async (c) => {
    const command = parse(jsonObject, await readJson(c.req.raw, limits.body));
    const body = JSON.stringify({ ...command, cwd: command.cwd || lease.record?.workdir });
    return forward(lease, c.req.raw, "/v1/exec-stream", { body, relay: relayExec });
  });
  routes.all("/:id/*", (c) => {
    const url = new URL(c.req.url);
    const route = url.pathname.split("/").slice(4).join("/");
    if (route === "terminal" && !url.searchParams.get("cwd")) url.searchParams.set("cwd", lease.record?.workdir ?? "");
    return forward(lease, c.req.raw, `/v1/${route}${url.search}`);
  });
  return routes;
}

/** The Durable Object's side of the run and thread routes. Each has `threadId` in its query. */
export function threadRoutes<Env>(thread: Thread<Env>, lease: Lease, log: RunLog, viewers: Viewers): Hono {
  const routes = new Hono().onError(errorResponse);
  const toBerthd = (request: Request) => {
    const { pathname, search } = new URL(request.url);
    return forward(lease, request, pathname + search);
  };
  routes.all("/tool-exec/:run", (c) => thread.toolExec(c.req.param("run"), c.req.raw));
  routes.use((c, next) => {
    thread.checkOwner(c.req.query("threadId") ?? "");
    return next();
  });
  routes.post("/runs", async (c) => {
    const run = await c.req.json<NewRun>();
    await thread.start(run);
    return Response.json({ runId: run.info.runId }, { status: 202 });
  });
  routes.get("/runs/:run", (c) => Response.json(log.get(c.req.param("run"))));
  routes.get("/runs/:run/stream", (c) => {
    const place = { runId: log.get(c.req.param("run")).runId, lastSeq: Number(c.req.query("lastSeq")) };
    return wantsWebSocket(c.req.raw) ? viewers.acceptSocket(place) : viewers.stream(place);
  });
  routes.post("/runs/:run/cancel", async (c) => {
    await thread.active(c.req.param("run"))?.cancel();
    return Response.json(log.get(c.req.param("run")));
  });
  routes.post("/runs/:run/*", async (c) => {
    const { runId } = log.get(c.req.param("run"));
    await thread.active(runId)?.begun;
    if (!thread.active(runId)) throw new Refusal(409, "run_ended", "the run has ended");
    return toBerthd(c.req.raw);
  });
  routes.get("/runs/:run/*", (c) => {
    log.get(c.req.param("run"));
    return toBerthd(c.req.raw);
  });
  routes.get("/thread", (c) => Response.json(thread.describe(c.req.query("threadId") ?? "")));
  routes.delete("/thread", async () => {
    await thread.delete();
    return Response.json({ ok: true });
  });
  return routes;
}
