import type { App, BerthEnv } from "./app.ts";
import { serveConsole } from "./console.ts";
import { gateway } from "./gateway.ts";
import { visitPreview } from "./gateway-previews.ts";
import { LeaseObject } from "./object.ts";
import { isPreviewRequest } from "./preview-hosts.ts";

export type * from "./app.ts";
export { secret } from "./app.ts";
export { type Artifact, saveArtifact } from "./artifacts.ts";
export type { Timings } from "./limits.ts";
export { isPreviewRequest, previewFrameSources, previewsConfigured } from "./preview-hosts.ts";
export { exposePreview, type Preview } from "./previews.ts";
export { Refusal } from "./refusal.ts";
export type { RunRecord } from "./run-log.ts";
export { type HostTool, type ThreadTools, type ToolContext, tool } from "./tool.ts";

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
