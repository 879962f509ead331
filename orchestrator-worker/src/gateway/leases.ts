import type { Context } from "hono";
import * as z from "zod";
import * as requests from "../api/leases.ts";
import { limits } from "../api/limits.ts";
import { Refusal } from "../api/refusal.ts";
import type { BerthEnv } from "../app/app.ts";
import { parse, readJson, withKnownLength } from "../http/bodies.ts";
import type { NewLease } from "../object/lease/lease.ts";
import { ObjectClient } from "../rpc/client.ts";
import { requireApiToken, requireScope, requireToken } from "./auth.ts";
import type { Routes } from "./gateway.ts";

export const health = { ok: true, runner: "cloudflare" };

/** The routes under a lease, each with the scope that opens it to a thread token. All but the first are berthd's. */
const leaseRoutes: [route: string, methods: string[], scope?: requests.Scope][] = [
  ["snapshots", ["POST"]],
  ["exec-stream", ["POST"]],
  ["files", ["GET", "POST"], "files"],
  ["archive", ["GET", "POST"], "files"],
  ["list", ["GET"], "files"],
  ["terminal", ["GET"], "terminal"],
  ["tunnels", ["GET"]],
  ["tunnels/:connection", ["GET"]],
  ["harnesses", ["GET"]],
];

const leaseParameter = z.object({ id: requests.leaseId });

export function addLeaseRoutes<Env extends BerthEnv>(routes: Routes<Env>): void {
  const objectOf = (c: Context<{ Bindings: Env }>) => new ObjectClient(c.env, parse(leaseParameter, c.req.param()).id);
  for (const [route, methods, scope] of leaseRoutes) {
    routes.on(methods, `/v1/sandboxes/:id/${route}`, async (c) => {
      const who = await requireToken(c.req.raw, c.env);
      const object = objectOf(c);
      if (who !== "api") await requireScope(who, object.leaseId, scope);
      const request = who === "api" ? c.req.raw : asAgent(c.req.raw);
      return object.pass(route === "files" ? await withKnownLength(request) : request);
    });
  }
  routes.use("/v1/*", async (c, next) => {
    await requireApiToken(c.req.raw, c.env);
    await next();
  });
  routes.get("/v1/readiness", () => Response.json({ ...health, instanceTypes: requests.instanceTypes }));
  routes.post("/v1/sandboxes", async (c) => {
    const body = await readJson(c.req.raw, limits.leaseRequest);
    const { id, sleeps } = parse(requests.leaseNaming, body);
    const lease: NewLease = {
      ...parse(requests.leaseSettings, body),
      id,
      creation: crypto.randomUUID(),
      threadId: sleeps ? id : undefined,
    };
    return new ObjectClient(c.env, id).ask("POST", "/v1/sandboxes", lease);
  });
  for (const method of ["GET", "DELETE"]) {
    routes.on(method, "/v1/sandboxes/:id", (c) => objectOf(c).ask(method, c.req.path));
  }
}

/** Any other user could read berthd's memory, and with it the model key. */
function asAgent(request: Request): Request {
  const url = new URL(request.url);
  if ((url.searchParams.get("user") || "agent") !== "agent")
    throw new Refusal(403, "forbidden", "user: a thread token acts only as the agent's user");
  url.searchParams.set("user", "agent");
  return new Request(url, request);
}
