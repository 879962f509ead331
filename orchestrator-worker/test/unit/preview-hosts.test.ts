import assert from "node:assert/strict";
import { test } from "node:test";
import { loadBundled } from "../load.ts";

test("nothing is published unless it is asked for, and a bad setting is named", async () => {
  const { previewMode, previewFrameSources, isPreviewRequest } = await loadBundled("http/preview-hosts.ts");
  for (const PREVIEW_TUNNELS of [undefined, "", "false", false]) assert.equal(previewMode({ PREVIEW_TUNNELS }), "off");
  assert.match(previewMode({ PREVIEW_TUNNELS: "no" }).message, /^PREVIEW_TUNNELS must/);
  for (const PREVIEW_HOSTNAME of ["*.me.workers.dev", "https://example.com", "a b", "127.0.0.1", "*"]) {
    const env = { PREVIEW_HOSTNAME, PREVIEW_TUNNELS: "true" };
    assert.match(previewMode(env).message, /^PREVIEW_HOSTNAME /);
    assert.deepEqual(previewFrameSources(env), []);
    assert.equal(isPreviewRequest(new Request("https://berth.me.workers.dev"), env), false);
  }
  const env = { PREVIEW_HOSTNAME: " *.Example.com", PUBLIC_HOSTNAME: "berth.example.com" };
  assert.deepEqual(
    ["berth.example.com", "example.com", "notexample.com", "x.example.com."].map((host) =>
      isPreviewRequest(new Request(`https://${host}`), env),
    ),
    [false, false, false, true],
  );
  assert.deepEqual([env, { PREVIEW_HOSTNAME: "localhost" }, { PREVIEW_TUNNELS: true }].flatMap(previewFrameSources), [
    "https://*.example.com",
    "http://*.localhost:*",
    "https://*.trycloudflare.com",
  ]);
});
