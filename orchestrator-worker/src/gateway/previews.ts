import { type Done, parse } from "../api/fields.ts";
import { limits } from "../api/limits.ts";
import { type PreviewList, previewRequest } from "../api/previews.ts";
import type { Action, App, BerthEnv } from "../app/app.ts";
import { readJson } from "../http/bodies.ts";
import type { RouteContext, Routes } from "./routes.ts";
import { enterThread } from "./thread-address.ts";

export function addPreviewRoutes<Env extends BerthEnv>(routes: Routes<Env>, app: App<Env>): void {
  const enter = (c: RouteContext<Env>, action: Action) =>
    enterThread(app, c.req.raw, c.env, c.req.param("threadId"), action);
  const workerPort = (c: RouteContext<Env>) => new URL(c.req.url).port;

  routes.get("/threads/:threadId/previews", async (c) => {
    const { object, threadId } = await enter(c, "read");
    const previews = await object.call((stub) => stub.listPreviews(threadId, workerPort(c)));
    return Response.json({ previews } satisfies PreviewList);
  });
  routes.post("/threads/:threadId/previews", async (c) => {
    const { object, threadId } = await enter(c, "run");
    const { port } = parse(previewRequest, await readJson(c.req.raw, limits.leaseRequest));
    return Response.json(await object.call((stub) => stub.exposePreview(threadId, port, workerPort(c))));
  });
  routes.delete("/threads/:threadId/previews/:port", async (c) => {
    const { object, threadId } = await enter(c, "run");
    const { port } = parse(previewRequest, { port: Number(c.req.param("port")) });
    await object.call((stub) => stub.revokePreview(threadId, port));
    return Response.json({ ok: true } satisfies Done);
  });
}
