// Bundles the console into console/bundle.js, a module of texts that the Worker imports and serves.
import { readFile, rename, writeFile } from "node:fs/promises";
import { basename, extname, join, parse } from "node:path";
import { build } from "esbuild";

const folder = join(import.meta.dirname, "../console");
const types: Record<string, string> = { ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml" };

const { outputFiles, metafile } = await build({
  metafile: true,
  absWorkingDir: folder,
  entryPoints: { main: "main.tsx", styles: "styles/index.css", icon: "icon.svg" },
  // A name changes with its content, so browsers may keep each file for good.
  entryNames: "[name]-[hash]",
  outdir: "out",
  write: false,
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox128", "safari17.5"],
  loader: { ".svg": "copy" },
  alias: { react: "preact/compat", "react-dom": "preact/compat" },
});

/** The folders of the packages that are in the bundle. */
export const bundledPackages = new Set(
  Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(join(folder, path))?.[0] ?? [],
  ),
);

let page = await readFile(join(folder, "index.html"), "utf8");
const files: Record<string, { type?: string; text: string }> = {};
for (const { path, text } of outputFiles) {
  const address = `/console/${basename(path)}`;
  files[address] = { type: types[extname(path)], text };
  page = page.replace(`/console/${parse(path).name.split("-")[0]}${extname(path)}`, address);
}
files["/"] = { type: "text/html", text: page };

const target = join(folder, "bundle.js");
const source = `export const files = ${JSON.stringify(files)};\n`;
// Wrangler watches the file, and another process may be reading it.
if (source !== (await readFile(target, "utf8").catch(() => ""))) {
  await writeFile(`${target}.${process.pid}`, source);
  await rename(`${target}.${process.pid}`, target);
}
