import assert from "node:assert/strict";
import { once } from "node:events";
import { buffer, text } from "node:stream/consumers";
import { before, suite, test } from "node:test";
import { gunzipSync } from "node:zlib";
import { launchBrowser } from "./browser.ts";
import {
  edgePort,
  expose,
  installCloudflared,
  installVite,
  listed,
  open,
  startServer,
  upload,
  visit,
} from "./preview-rig.ts";
import { assertRefused, Rig } from "./rig.ts";

suite("previews on a wildcard host", () => {
  const rig = new Rig({ defaultEntry: true, variables: { PREVIEW_HOSTNAME: "*.localhost" } });
  const id = "shown";
  let url: string;
  before(async () => {
    await rig.create(id, { sleeps: true, workdir: "/workspace/project" });
    await startServer(rig, id);
    url = await expose(rig, id, 3000);
  });

  test("the agent's Vite server loads and hot-reloads in Chromium, until it is revoked", async (t) => {
    const write = (name: string, content: string) => upload(rig, id, `/workspace/project/${name}`, content);
    const show = (words: string) =>
      write("main.js", `document.body.textContent = "${words}"; import.meta.hot.accept();`);
    const [browser] = await Promise.all([launchBrowser(), installVite(rig, id), show("first")]);
    t.after(() => browser.close());
    await write("index.html", '<!doctype html><body><script type="module" src="/main.js"></script>');

    const shown = { port: 5173, url: await expose(rig, id, 5173) };
    const page = await browser.newPage();
    page.setDefaultTimeout(90_000);
    await page.goto(shown.url);
    await page.getByText("Nothing listens on port 5173").waitFor();
    const connected = page.waitForEvent("console", (message) => message.text() === "[vite] connected.");
    const socket = page.waitForEvent("websocket");
    assert.deepEqual(JSON.parse((await rig.run(id, "start vite")).text), shown);
    await Promise.all([connected, page.getByText("first").waitFor()]);
    assert.equal(new URL((await socket).url()).host, new URL(shown.url).host);
    await page.evaluate("window.loadedOnce = true");
    for (const words of ["second", "third"]) {
      await show(words);
      await page.getByText(words).waitFor();
    }
    assert.equal(await page.evaluate("window.loadedOnce"), true);

    const closed = (await socket).waitForEvent("close");
    await rig.ok("DELETE", `/threads/${id}/previews/5173`);
    await closed;
    await page.goto(shown.url);
    await page.getByText("There is no preview at this address").waitFor();
    assert.notEqual(await expose(rig, id, 5173), shown.url);
    await rig.ok("DELETE", `/threads/${id}/previews/5173`);
  });

  test("the server gets the page's request, and nothing of berthd's", async () => {
    assert.match(url, new RegExp(`^http://[0-9a-z]{63}\\.localhost:${new URL(rig.worker.url).port}$`));
    assert.equal(await expose(rig, id, 3000), url);
    const headers = {
      Authorization: "Bearer own",
      Cookie: "a=1",
      Expect: "100-continue",
      "Content-Length": `${20 << 20}`,
      Origin: url,
      "Berth-Preview-Url": "http://x/other",
    };
    const { body } = await visit(rig, `${url}/a%2Fb?c=%20`, { method: "PUT", headers, body: Buffer.alloc(20 << 20) });
    const { authorization, cookie, origin, "content-length": length } = body.headers;
    assert.deepEqual(
      [body.method, body.url, body.bytes, length, authorization, cookie, origin],
      ["PUT", "/a%2Fb?c=%20", 20 << 20, `${20 << 20}`, "Bearer own", "a=1", "http://localhost:3000"],
    );
    assertRefused(await visit(rig, url, { headers: { Cookie: "a".repeat(16_000) } }), 431, "headers_too_large");
    assert.equal((await visit(rig, url, { headers: { "Content-Length": "0" } })).status, 200);
    const plain = await visit(rig, url);
    assert.deepEqual(
      Object.keys(plain.body.headers).filter((name) => /berth|authorization/.test(name)),
      [],
    );
  });

  test("the browser gets the server's answer", async () => {
    const login = (await open(rig, `${url}/login`)).resume();
    assert.deepEqual(
      [login.statusCode, login.headers.location, login.headers["set-cookie"], login.headers["referrer-policy"]],
      [302, `${url}/home`, ["a=1", "b=2"], "same-origin"],
    );
    const large = await open(rig, `${url}/large`);
    assert.deepEqual([large.headers["content-length"], (await buffer(large)).length], [`${8 << 20}`, 8 << 20]);
    // An answer with no body must not spoil the connection to berthd for the next request.
    for (const [method, path, status] of [
      ["HEAD", "/", 200],
      ["GET", "/nothing", 204],
      ["GET", "/empty", 200],
    ] as const) {
      for (let i = 0; i < 4; i++) assert.equal((await open(rig, url + path, { method })).resume().statusCode, status);
    }
    for (const Upgrade of ["h2c", "h2c", "websocket", "websocket", "h2c"]) {
      const key = { "Sec-WebSocket-Key": "a2V5IG9mIDE2IGJ5dGVzIQ==", "Sec-WebSocket-Version": "13" };
      const refused = await open(rig, `${url}/empty`, { headers: { Connection: "Upgrade", Upgrade, ...key } });
      assert.equal(refused.resume().statusCode, 200);
    }
    const packed = await open(rig, `${url}/packed`, { headers: { "Accept-Encoding": "gzip" } });
    assert.equal(gunzipSync(await buffer(packed)).toString(), "unpacked");
  });

  test("a preview's host serves no API, and the API's host no preview", async () => {
    const { port, hostname } = new URL(url);
    for (const path of ["/health", `/threads/${id}`, "/preview", "/v1/list?path=/"]) {
      assert.equal((await visit(rig, url + path)).body.url, path);
    }
    const changed = (at: number) => hostname.slice(0, at) + (hostname[at] === "1" ? "2" : "1") + hostname.slice(at + 1);
    const others = [changed(3), changed(40), `${"z".repeat(63)}.localhost`, "api.localhost", `a.${hostname}`];
    for (const host of [...others, hostname.replace("localhost", "example")]) {
      assertRefused(await visit(rig, `http://${host}:${port}/health`), 404, "preview_not_found");
    }
    const headers = { "Berth-Preview-Url": url, "X-Forwarded-Host": hostname };
    assertRefused(await rig.call("GET", "/preview", undefined, headers), 404, "not_found");
  });

  test("who may expose what", async () => {
    const post = (port: unknown, headers = {}, thread = id) =>
      rig.call("POST", `/threads/${thread}/previews`, { port }, headers);
    assertRefused(await post(8080), 403, "port_reserved");
    assert.match((await rig.run(id, "expose berthd")).text, /one of berthd's own/);
    for (const port of [0, 65536, 1.5, "3000", undefined])
      assertRefused(await post(port), 400, "invalid_request", /port/);
    assertRefused(await rig.call("DELETE", `/threads/${id}/previews/http`), 400, "invalid_request", /port/);
    assertRefused(await post(3000, {}, "nobody"), 404, "thread_not_found");
    assertRefused(await post(3000, { Authorization: "" }), 401, "unauthorized");
    const holder = { Authorization: `Bearer ${(await rig.ok("POST", `/threads/${id}/tokens`, {})).token}` };
    assertRefused(await post(3000, holder, "nobody"), 403, "forbidden");

    const ports = Array.from({ length: 15 }, (_, i) => 4000 + i);
    for (const port of ports) assert.equal((await post(port, holder)).status, 200);
    assertRefused(await post(5000), 429, "too_many_previews");
    const { body } = await rig.call("GET", `/threads/${id}/previews`, undefined, holder);
    assertRefused(await visit(rig, body.previews[1].url), 502, "not_listening", /port 4000/);
    for (const port of ports) await rig.call("DELETE", `/threads/${id}/previews/${port}`, undefined, holder);
    assert.deepEqual(await listed(rig, id), [url]);
  });

  test("revoking cuts a stream, and an explicit lease's URL ends with it", async () => {
    const events = await open(rig, `${url}/events`);
    assert.equal(String((await once(events, "data"))[0]), "data: 1\n\n");
    const cut = new Promise((resolve) => events.on("error", resolve).on("close", resolve));
    await rig.ok("DELETE", `/threads/${id}/previews/3000`);
    await cut;
    url = await expose(rig, id, 3000);

    await rig.create("explicit");
    const ended = await expose(rig, "explicit", 3000);
    await rig.stop("explicit");
    await rig.create("explicit");
    assertRefused(await visit(rig, ended), 404, "preview_not_found");
    await rig.stop("explicit");
  });

  test("a URL outlasts sleep, is not a fork's, and ends with its thread", async () => {
    await rig.ok("POST", `/threads/${id}/sleep`);
    const page = await open(rig, url, { headers: { Accept: "text/html" } });
    assert.equal(page.statusCode, 503);
    assert.match(await text(page), /<p>The thread is asleep; ask the agent.*<script type="module">/);
    assert.equal((await rig.ok("GET", `/threads/${id}`)).state, "asleep");

    await rig.ok("POST", `/threads/${id}/fork`, { threadId: "copy" });
    assert.deepEqual(await listed(rig, "copy"), []);
    assert.notEqual(await expose(rig, "copy", 3000), url);

    await rig.ok("POST", `/threads/${id}/wake`);
    await startServer(rig, id);
    assert.equal((await visit(rig, url)).status, 200);
    await rig.ok("DELETE", `/threads/${id}`);
    assertRefused(await visit(rig, url), 404, "preview_not_found");
  });
});

suite("previews through quick tunnels, with a stand-in for cloudflared", () => {
  const rig = new Rig({ defaultEntry: true, variables: { PREVIEW_TUNNELS: "true" } });

  test("a port is published until it is revoked", async () => {
    const id = "tunnelled";
    await rig.create(id);
    assertRefused(await rig.call("POST", `/threads/${id}/previews`, { port: 3000 }), 501, "cloudflared_missing");
    await installCloudflared(rig, id);
    await startServer(rig, id);
    const url = await expose(rig, id, 3000);
    assert.deepEqual(await listed(rig, id), [url]);
    const port = edgePort(url);
    const fromEdge = () =>
      rig.exec(id, `curl -s -H 'Host: ${new URL(url).host}' -H 'Origin: ${url}' 127.0.0.1:${port}`);
    assert.equal(JSON.parse((await fromEdge()).stdout).headers.origin, "http://localhost:3000");
    await rig.ok("DELETE", `/threads/${id}/previews/3000`);
    assert.deepEqual([await listed(rig, id), (await fromEdge()).stdout], [[], ""]);
  });
});
