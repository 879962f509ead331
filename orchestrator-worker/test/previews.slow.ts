import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { suite, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { edgePort, expose, installCloudflared, open, startServer } from "./preview-rig.ts";
import { Rig } from "./rig.ts";

const idleTimeoutSeconds = 8;
const pastIdleMs = 1000 * (idleTimeoutSeconds + 2);

suite("previews on a wildcard host", () => {
  const rig = new Rig({ timings: { previewSilenceMs: 3000 }, variables: { PREVIEW_HOSTNAME: "*.localhost" } });

  test("traffic holds off the idle timeout, until the visitor leaves; a silent answer is cut", async () => {
    const id = "visited";
    await rig.create(id, { idleTimeoutSeconds });
    await startServer(rig, id);
    const url = await expose(rig, id, 3000);
    const ticks = (await open(rig, `${url}/ticks`)).resume();
    const silent = await open(rig, `${url}/events`);
    assert.deepEqual([ticks.statusCode, silent.statusCode], [200, 200]);
    await assert.rejects(text(silent), /aborted/);
    await sleep(pastIdleMs);
    assert.equal((await rig.lease(id)).state, "running");
    ticks.on("error", () => {}).destroy();
    await rig.untilGone(id);
  });
});

suite("previews through quick tunnels, with a stand-in for cloudflared", () => {
  const rig = new Rig({ variables: { PREVIEW_TUNNELS: "true" } });

  test("a tunnel's traffic holds off the idle timeout, also after a reset", async () => {
    const id = "watched";
    await rig.create(id, { idleTimeoutSeconds });
    await Promise.all([installCloudflared(rig, id), startServer(rig, id)]);
    const port = edgePort(await expose(rig, id, 3000));
    const { stdout: visitor } = await rig.exec(id, `curl -s 127.0.0.1:${port}/events &>/dev/null & echo $!`);
    await rig.reset(id);
    await sleep(pastIdleMs);
    assert.equal((await rig.lease(id)).state, "running");
    await rig.exec(id, `kill ${visitor}`);
    await rig.untilGone(id);
  });
});
