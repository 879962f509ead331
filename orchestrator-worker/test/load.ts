import { join } from "node:path";
import { build } from "esbuild";
import type { Json } from "./rig.ts";

/** Imports a module of src that Node cannot run as it is, by bundling it as the Worker's build does. */
export async function loadBundled(path: string): Promise<Json> {
  const entryPoints = [join(import.meta.dirname, "../src", path)];
  const { outputFiles } = await build({ entryPoints, bundle: true, write: false, format: "esm" });
  return import(`data:text/javascript,${encodeURIComponent(outputFiles[0]?.text ?? "")}`);
}
