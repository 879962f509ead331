import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { workerYaml } from "../../scripts/openapi.ts";
import type { Json } from "../rig.ts";
import { workerRoutes } from "../route-table.ts";

const read = (path: string) => readFile(join(import.meta.dirname, "../..", path), "utf8");
const documents: Record<string, Json> = {
  "berthd.yaml": parse(await read("openapi/berthd.yaml")),
  "worker.yaml": parse(await read("openapi/worker.yaml")),
};

/** A route with * for each parameter. */
const shape = (method: string, path: string) => `${method.toUpperCase()} ${path.replace(/\{\w+\}|:\w+/g, "*")}`;

function documentedRoutes(name: string): string[] {
  const { paths } = documents[name];
  const routes: string[] = [];
  for (const [path, item] of Object.entries<Json>(paths)) {
    for (const [method, operation] of Object.entries<Json>(item)) {
      if (method === "parameters") continue;
      const parameters = [...(item.parameters ?? []), ...(operation.parameters ?? [])].map((p) => resolve(p, name));
      const inPath = parameters.filter((parameter) => parameter.in === "path").map(({ name }) => `{${name}}`);
      assert.deepEqual(inPath, path.match(/\{\w+\}/g) ?? [], path);
      assert.ok(operation.summary && operation.responses, path);
      routes.push(shape(method, path));
    }
  }
  return routes.sort();
}

function resolve(value: Json, document: string): Json {
  if (!value.$ref) return value;
  const [file, pointer] = value.$ref.split("#/");
  const target = pointer
    .split("/")
    .reduce((at: Json, key: string) => at?.[key.replaceAll("~1", "/")], documents[file || document]);
  return target ?? assert.fail(`${value.$ref} leads nowhere`);
}

// berthd's own tests compare its document with its routes.
test("each of berthd's operations has a summary, answers and its path's parameters", () => {
  assert.ok(documentedRoutes("berthd.yaml").includes("POST /run"));
});

test("the OpenAPI document has the Worker's routes", async () => {
  const routes = (await workerRoutes()).map(({ method, path }) => shape(method, path));
  assert.deepEqual(documentedRoutes("worker.yaml"), routes.sort());
});

test("every reference in the OpenAPI documents resolves", () => {
  for (const document of ["berthd.yaml", "worker.yaml"]) {
    const references = new Set(
      Array.from(JSON.stringify(documents[document]).matchAll(/"\$ref":"(.*?)"/g), ([, $ref]) => $ref),
    );
    assert.ok(references.size > 5);
    for (const $ref of references) resolve({ $ref }, document);
  }
});

test("worker.yaml is what src/api generates", async () => {
  assert.ok((await read("openapi/worker.yaml")) === workerYaml(), "openapi/worker.yaml is stale: run npm run openapi");
});
