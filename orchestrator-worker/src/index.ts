import type { App, BerthEnv } from "./app/app.ts";
import { serveConsole } from "./gateway/console.ts";
import { gateway } from "./gateway/gateway.ts";
import { visitPreview } from "./gateway/previews.ts";
import { isPreviewRequest } from "./http/preview-hosts.ts";
import { LeaseObject } from "./object/lease-object.ts";

export type { Timings } from "./api/limits.ts";
export { Refusal } from "./api/refusal.ts";
export type * from "./app/app.ts";
export { secret } from "./app/app.ts";
export { isPreviewRequest, previewFrameSources, previewsConfigured } from "./http/preview-hosts.ts";
export { exposePreview, type Preview } from "./object/previews/previews.ts";
export type { RunRecord } from "./object/run/log.ts";
export { type Artifact, saveArtifact } from "./object/saves/artifacts.ts";
export { type HostTool, type ThreadTools, type ToolContext, tool } from "./tools/tool.ts";

export interface Berth<Env extends BerthEnv> {
  /** The Worker's default export. Its `fetch` can also be called from the app's own. */
  worker: { fetch(request: Request, env: Env): Response | Promise<Response> };
  /** The Durable Object class, to export under the name that wrangler.jsonc gives it. */
  BerthLease: new (
    state: DurableObjectState,
    env: Env,
  ) => LeaseObject<Env>;
}

export function createBerth<Env extends BerthEnv>(app: App<Env>): Berth<Env> {
  const routes = gateway(app);
  return {
    worker: {
      fetch(request, env) {
        if (isPreviewRequest(request, env)) return visitPreview(request, env);
        return (app.console !== false && serveConsole(request, env)) || routes.fetch(request, env);
      },
    },
    BerthLease: class extends LeaseObject<Env> {
      constructor(state: DurableObjectState, env: Env) {
        super(state, env, app);
      }
    },
  };
}
