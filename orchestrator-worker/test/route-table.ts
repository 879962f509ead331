import { loadBundled } from "./load.ts";

/** The gateway's own list of its routes. */
export async function workerRoutes(): Promise<{ method: string; path: string }[]> {
  const { gateway } = await loadBundled("gateway/gateway.ts");
  return gateway({}).routes.filter(({ method }: { method: string }) => method !== "ALL");
}
