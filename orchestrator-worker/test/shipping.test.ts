import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { promisify } from "node:util";
import { parse } from "yaml";
import { docker, pinnedSidecarImage, root } from "../scripts/local.ts";
import { type Json, provided } from "./rig.ts";
import { workerRoutes } from "./route-table.ts";

const node = (args: string[], env: object) =>
  promisify(execFile)(process.execPath, args, { cwd: root, env: { PATH: process.env.PATH, ...env } });
const read = (path: string) => readFile(join(root, path), "utf8");

/** A route with * for each parameter. */
const shape = (method: string, path: string) => `${method.toUpperCase()} ${path.replace(/\{\w+\}|:\w+/g, "*")}`;

async function documentedRoutes(name: string): Promise<string[]> {
  const { paths } = parse(await read(`openapi/${name}`));
  const routes: string[] = [];
  for (const [path, item] of Object.entries<Json>(paths)) {
    for (const [method, operation] of Object.entries<Json>(item)) {
      if (method === "parameters") continue;
      const parameters = await Promise.all(
        [...(item.parameters ?? []), ...(operation.parameters ?? [])].map((p) => resolve(p, name)),
      );
      const inPath = parameters.filter((parameter) => parameter.in === "path").map(({ name }) => `{${name}}`);
      assert.deepEqual(inPath, path.match(/\{\w+\}/g) ?? [], path);
      assert.ok(operation.summary && operation.responses, path);
      routes.push(shape(method, path));
    }
  }
  return routes.sort();
}

async function resolve(value: Json, document: string): Promise<Json> {
  if (!value.$ref) return value;
  const [file, pointer] = value.$ref.split("#/");
  const target = pointer
    .split("/")
    .reduce((at: Json, key: string) => at?.[key], parse(await read(`openapi/${file || document}`)));
  return target ?? assert.fail(`${value.$ref} leads nowhere`);
}

test("the OpenAPI document has berthd's routes", async () => {
  const table = (await Promise.all(["../container/api.go", "../container/previews.go"].map((file) => read(file))))
    .join()
    .replaceAll("{anyMethod", '{"GET"')
    .matchAll(/\{"(GET|POST|PUT|DELETE)", "(\/[^"]*)"/g);
  const routes = ["GET /health", ...Array.from(table, ([, method, path]) => `${method} ${path}`)];
  assert.deepEqual(await documentedRoutes("berthd.yaml"), routes.sort());
});

test("the OpenAPI document has the Worker's routes", async () => {
  const routes = (await workerRoutes()).map(({ method, path }) => shape(method, path));
  assert.deepEqual(await documentedRoutes("worker.yaml"), routes.sort());
});

test("every reference in the OpenAPI documents resolves", async () => {
  for (const document of ["berthd.yaml", "worker.yaml"]) {
    const references = new Set(
      Array.from((await read(`openapi/${document}`)).matchAll(/\$ref: "(.*?)"/g), ([, $ref]) => $ref),
    );
    assert.ok(references.size > 5);
    for (const $ref of references) await resolve({ $ref }, document);
  }
});

test("make dev pulls the sidecar that Miniflare starts", async () => {
  assert.ok((await read("node_modules/miniflare/dist/src/index.js")).includes(pinnedSidecarImage));
});

test("wrangler accepts the Worker", async (t) => {
  const home = await mkdtemp(join(tmpdir(), "berth-wrangler-"));
  t.after(() => rm(home, { recursive: true }));
  const args = [
    "node_modules/wrangler/bin/wrangler.js",
    "deploy",
    "--dry-run",
    "--containers-rollout=none",
    "--outdir",
    home,
  ];
  const { stdout, stderr } = await node(args, {
    HOME: home,
    CI: "true",
    WRANGLER_SEND_METRICS: "false",
    WRANGLER_HIDE_BANNER: "true",
  });
  assert.match(stdout, /BERTH_LEASES \(BerthLease\)/);
  assert.doesNotMatch(stderr, /warning|error/i);
});

test("make dev passes the smoke script, and leaves no container", async (t) => {
  const names = ["PATH", "DOCKER_HOST", "BERTH_IMAGE", "BERTH_PROGRAM", "MINIFLARE_CONTAINER_EGRESS_IMAGE"];
  const env = { ...Object.fromEntries(names.map((name) => [name, provided(name)])), PORT: "0" };
  const containers = () => docker("ps", "--all", "--quiet", "--filter", "name=workerd-berth-");
  const before = await containers();
  const dev = spawn(process.execPath, ["scripts/dev.ts"], { cwd: root, env, stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => dev.kill());
  const printed: Record<string, string> = {};
  for await (const line of createInterface({ input: dev.stdout })) {
    const [, name = "", value = ""] = /^export (\w+)=(.*)/.exec(line) ?? [];
    printed[name] = value;
    if (name === "BERTH_API_TOKEN") break;
  }
  const smoke = (variables: object, ...args: string[]) =>
    promisify(execFile)("scripts/smoke.sh", args, { cwd: root, env: { ...env, ...printed, ...variables } });
  const { stdout } = await smoke({}, "--turn").catch((error) => assert.fail(error.stdout + error.stderr));
  assert.match(stdout, /^(✓ .*\n){22}$/);
  await assert.rejects(smoke({ BERTH_API_TOKEN: "wrong" }), { code: 1, stdout: /^✗ access.*\n.*unauthorized/ });

  const headers = { Authorization: `Bearer ${printed.BERTH_API_TOKEN}` };
  assert.ok((await fetch(`${printed.BERTH_URL}/v1/sandboxes`, { method: "POST", body: '{"id":"left"}', headers })).ok);
  dev.kill("SIGINT");
  assert.deepEqual(await once(dev, "exit"), [0, null]);
  assert.equal(await containers(), before);
});
