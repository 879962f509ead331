import { type Context, Hono } from "hono";
import { jsonObject, snapshotRequest } from "../api/leases.ts";
import { limits } from "../api/limits.ts";
import { errorResponse, Refusal } from "../api/refusal.ts";
import type { BerthEnv } from "../app/app.ts";
import { parse, readJson } from "../http/bodies.ts";
import { wantsWebSocket } from "../http/sockets.ts";
import { relayExec } from "./lease/exec-relay.ts";
import { forward } from "./lease/forward.ts";
import type { Lease, NewLease } from "./lease/lease.ts";
import type { Previews } from "./previews/previews.ts";
import type { Surroundings } from "./run/active-run.ts";
import type { Viewers } from "./run/viewers.ts";
import { offerRows } from "./thread/fork.ts";
import type { NewRun, Thread } from "./thread/thread.ts";
import { ThreadTokens } from "./thread/tokens.ts";

/** The Durable Object's side of the lease routes. Only the gateway can reach it. */
export function leaseRoutes<Env extends BerthEnv>(lease: Lease, thread: Thread<Env>): Hono {
  const routes = new Hono().onError(errorResponse).basePath("/v1/sandboxes");
  routes.post("/", async (c) => {
    const settings = await c.req.json<NewLease>();
    return thread.whenFree(async () => {
      if (settings.threadId) thread.checkOwner(settings.threadId);
      return Response.json(await lease.create(settings));
    });
  });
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
export function threadRoutes<Env extends BerthEnv>(
  thread: Thread<Env>,
  parts: Surroundings<Env>,
  viewers: Viewers,
): Hono {
  const { lease, log, artifacts, previews, storage } = parts;
  const tokens = new ThreadTokens(storage);
  const idOf = (c: Context) => c.req.query("threadId") ?? "";
  const routes = new Hono().onError(errorResponse);
  const toBerthd = (request: Request) => {
    const { pathname, search } = new URL(request.url);
    return forward(lease, request, pathname + search);
  };
  routes.all("/tool-exec/:run", (c) => thread.toolExec(c.req.param("run"), c.req.raw));
  routes.all("/preview", (c) => previews.visit(c.req.raw));
  routes.use((c, next) => {
    thread.checkOwner(idOf(c));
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
  routes.get("/runs/:run/:part{patch|content/.+}", async (c) => {
    const { runId } = log.get(c.req.param("run"));
    const stored = c.req.query("since") ? undefined : await artifacts.part(runId, c.req.param("part"));
    return stored ?? toBerthd(c.req.raw);
  });
  routes.get("/thread", (c) => Response.json(thread.describe(idOf(c), Number(c.req.query("runs")))));
  routes.post("/thread/sleep", async (c) => Response.json(await thread.sleep(idOf(c))));
  routes.post("/thread/wake", async (c) => Response.json(await thread.wake(idOf(c))));
  routes.post("/thread/fork", async (c) => Response.json(await thread.forkFrom(await c.req.json())));
  routes.post("/thread/origin", async (c) => Response.json(await thread.offer(idOf(c))));
  routes.get("/thread/rows", (c) => {
    const { table = "", after, last } = c.req.query();
    thread.known();
    return Response.json(offerRows(storage.sql, table, Number(after), Number(last)));
  });
  routes.post("/thread/tokens", async (c) => Response.json(await tokens.make(idOf(c), await c.req.json())));
  routes.get("/thread/tokens/:hash", (c) => Response.json(tokens.check(c.req.param("hash"))));
  routes.get("/thread/artifacts", async (c) => {
    thread.known();
    return Response.json(await artifacts.list(Number(c.req.query("after"))));
  });
  routes.get("/thread/artifacts/:id", (c) => artifacts.download(c.req.param("id")));
  routes.route("/thread/previews", previewRoutes(thread, previews));
  routes.delete("/thread", async () => {
    await thread.delete();
    return Response.json({ ok: true });
  });
  return routes;
}

function previewRoutes<Env extends BerthEnv>(thread: Thread<Env>, previews: Previews): Hono {
  const routes = new Hono().onError(errorResponse);
  const workerPort = (c: Context) => c.req.query("workerPort") ?? "";
  const portOf = async (c: Context) => {
    const { port } = await c.req.json<{ port: number }>();
    thread.known();
    return port;
  };
  routes.get("/", async (c) => {
    thread.known();
    return Response.json({ previews: await previews.list(workerPort(c)) });
  });
  routes.post("/", async (c) => Response.json(await previews.expose(await portOf(c), workerPort(c))));
  routes.delete("/", async (c) => {
    await previews.revoke(await portOf(c));
    return Response.json({ ok: true });
  });
  return routes;
}
