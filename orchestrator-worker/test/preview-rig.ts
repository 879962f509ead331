// What the tests of previews share.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { transform } from "esbuild";
import { root } from "../scripts/local.ts";
import type { Json, Rig } from "./rig.ts";

interface Visit {
  method?: string;
  headers?: Record<string, string>;
  body?: Buffer;
}

/** Sends what a browser would. Node does not resolve *.localhost. */
export async function open(rig: Rig, url: string, { method, headers, body }: Visit = {}): Promise<IncomingMessage> {
  const [, host, path] = /^https?:\/\/([^/]+)(.*)$/.exec(url) ?? [];
  const sent = request(rig.worker.url, {
    method,
    path: path || "/",
    headers: { ...headers, Host: host },
    agent: false,
  });
  return (await once(sent.end(body), "response"))[0];
}

export async function visit(rig: Rig, url: string, options?: Visit): Promise<{ status?: number; body: Json }> {
  const response = await open(rig, url, options);
  return { status: response.statusCode, body: JSON.parse(await text(response)) };
}

export async function upload(rig: Rig, id: string, path: string, content: string, query = ""): Promise<void> {
  await rig.ok("POST", `/v1/sandboxes/${id}/files?path=${path}${query}`, content);
}

export async function startServer(rig: Rig, id: string): Promise<void> {
  const source = await readFile(join(import.meta.dirname, "preview-server.ts"), "utf8");
  await upload(rig, id, "/tmp/server.mjs", (await transform(source, { loader: "ts" })).code, "&user=root");
  await rig.exec(id, "node /tmp/server.mjs &>/dev/null & until curl -so /dev/null localhost:3000; do sleep 0.05; done");
}

/** Copies Vite, with the packages that it needs on this platform, from the Worker's own. */
export async function installVite(rig: Rig, id: string): Promise<void> {
  const { packages } = JSON.parse(await readFile(join(root, "package-lock.json"), "utf8"));
  const withDependencies = (name: string): string[] => {
    const path = `node_modules/${name}`;
    if (!existsSync(join(root, path))) return [];
    const { dependencies, optionalDependencies } = packages[path];
    return [path, ...Object.keys({ ...dependencies, ...optionalDependencies }).flatMap(withDependencies)];
  };
  const tar = spawn("tar", ["-c", ...new Set(withDependencies("vite"))], { cwd: root });
  const body = gzipSync(await buffer(tar.stdout), { level: 1 });
  const response = await rig.fetch(`/v1/sandboxes/${id}/archive?path=/opt/vite&user=root`, { method: "POST", body });
  assert.ok(response.ok, await response.text());
}

export const expose = async (rig: Rig, id: string, port: number): Promise<string> =>
  (await rig.ok("POST", `/threads/${id}/previews`, { port })).url;

export const listed = async (rig: Rig, id: string): Promise<string[]> =>
  (await rig.ok("GET", `/threads/${id}/previews`)).previews.map(({ url }: Json) => url);

export async function installCloudflared(rig: Rig, id: string): Promise<void> {
  const standIn = await readFile(join(root, "../internal/test/rig/standin/cloudflared.sh"), "utf8");
  await upload(rig, id, "/usr/local/bin/cloudflared", standIn, "&mode=755");
}

/** The stand-in's URL names the port that cloudflared would send requests to. */
export const edgePort = (url: string) => /^https:\/\/(\d+)-.*\.trycloudflare\.com$/.exec(url)?.[1];
