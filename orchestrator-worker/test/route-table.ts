import { join } from "node:path";
import { build } from "esbuild";
import { root } from "../scripts/local.ts";

/** The gateway's own list of its routes. It is bundled first, because its source is not for Node. */
export async function workerRoutes(): Promise<{ method: string; path: string }[]> {
  const { outputFiles } = await build({
    entryPoints: [join(root, "src/gateway/gateway.ts")],
    bundle: true,
    write: false,
    format: "esm",
  });
  const { gateway } = await import(`data:text/javascript,${encodeURIComponent(outputFiles[0]?.text ?? "")}`);
  return gateway({}).routes.filter(({ method }: { method: string }) => method !== "ALL");
}
