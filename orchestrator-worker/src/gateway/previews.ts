import type { Context } from "hono";
import { limits } from "../api/limits.ts";
import { invalid, Refusal } from "../api/refusal.ts";
import type { Action, App, BerthEnv } from "../app/app.ts";
import { byteLength, parse, readJson } from "../http/bodies.ts";
import { previewKeyOf } from "../http/preview-hosts.ts";
import { explainToVisitor, unknownPreview } from "../http/preview-page.ts";
import { previewRequest } from "../object/previews/previews.ts";
import { urlHeader } from "../object/previews/traffic.ts";
import type { Routes } from "./gateway.ts";
import { enterThread } from "./thread-address.ts";

export function addPreviewRoutes<Env extends BerthEnv>(routes: Routes<Env>, app: App<Env>): void {
  const enter = async (c: Context<{ Bindings: Env }>, action: Action) => {
    const { object, query } = await enterThread(app, c.req.raw, c.env, c.req.param("threadId"), action);
    const path = `/thread/previews${query}&workerPort=${new URL(c.req.url).port}`;
    return (body?: object) => object.ask(c.req.method === "HEAD" ? "GET" : c.req.method, path, body);
  };
  routes.get("/threads/:threadId/previews", async (c) => (await enter(c, "read"))());
  routes.post("/threads/:threadId/previews", async (c) => {
    const ask = await enter(c, "run");
    return ask(parse(previewRequest, await readJson(c.req.raw, limits.leaseRequest)));
  });
  routes.delete("/threads/:threadId/previews/:port", async (c) => {
    const ask = await enter(c, "run");
    return ask(parse(previewRequest, { port: Number(c.req.param("port")) }));
  });
}

/** Serves all of a preview's host. The visitor's path travels in a header, so that it can reach no route of ours. */
export async function visitPreview(request: Request, env: BerthEnv): Promise<Response> {
  const id = objectIdOf(request, env);
  if (!id) return explainToVisitor(request, unknownPreview());
  const { method, signal } = request;
  const body = request.headers.get("Content-Length") === "0" ? null : request.body;
  if (body && (method === "GET" || method === "HEAD"))
    return explainToVisitor(request, invalid(`a Worker cannot pass on a ${method} request that has a body`));
  const headers = new Headers(request.headers);
  headers.set(urlHeader, request.url);
  if (!body) headers.delete("Content-Length");
  if (byteLength([...headers].flat().join(": ")) > limits.previewHeaders) {
    const message = `the URL and headers are longer than ${limits.previewHeaders} bytes; clear this site's cookies`;
    return explainToVisitor(request, new Refusal(431, "headers_too_large", message));
  }
  return env.BERTH_LEASES.get(id)
    .fetch("http://object/preview", { method, headers, body, signal, redirect: "manual" })
    .catch(() => explainToVisitor(request, new Refusal(503, "interrupted", "the request was interrupted")));
}

/** The runtime refuses an id that it did not make, so a guess starts no Durable Object. */
function objectIdOf(request: Request, env: BerthEnv): DurableObjectId | undefined {
  const key = previewKeyOf(request.url, env);
  try {
    return key && env.BERTH_LEASES.idFromString(key.objectId);
  } catch {
    return undefined;
  }
}
