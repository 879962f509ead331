// Uses what .ci/try-dist has installed outside the checkout.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, test } from "node:test";
import { promisify } from "node:util";
import { root } from "../scripts/local.ts";
import { provided, Rig } from "./rig.ts";

const installed = provided("BERTH_INSTALLED");
const app = join(installed, "app");

async function run(program: string, args: string[], cwd = installed, more = {}): Promise<string> {
  const env = { PATH: provided("PATH"), HOME: installed, DOCKER_HOST: provided("DOCKER_HOST"), ...more };
  return (await promisify(execFile)(program, args, { cwd, env })).stdout;
}

for (const source of ["from-archive", "from-git"]) {
  test(`berth ${source} runs an agent and applies its change`, async () => {
    const [berth, project] = [join(installed, source, "berth"), join(installed, `project-${source}`)];
    await mkdir(project);
    const script = join(import.meta.dirname, "script.yaml");
    const args = ["run", "--image", provided("BERTH_IMAGE"), "--script", script, "--apply", "touch a file"];
    assert.equal(await run(berth, args, project), "touched\n");
    assert.equal(await readFile(join(project, "made"), "utf8"), "");
  });
}

test("the parts agree on their version", async () => {
  const { version } = JSON.parse(await readFile(join(app, "node_modules/@berth-run/worker/package.json"), "utf8"));
  for (const program of ["from-archive/berth", "from-archive/berthd", "from-git/berth"]) {
    assert.equal(await run(join(installed, program), ["--version"]), `${program.split("/")[1]} ${version}\n`);
  }
  assert.match(await readFile(join(root, "../CHANGELOG.md"), "utf8"), new RegExp(`^## ${version}$`, "m"));
});

test("the package has all of berthd's source, and settings that wrangler accepts", async () => {
  const go = { ...process.env, GOFLAGS: "-trimpath", GOPROXY: "off", CGO_ENABLED: "0" };
  await run("go", ["build", "-o", "/dev/null", "./cmd/berthd"], join(app, "node_modules/@berth-run/worker/image"), go);
  const deploy = [
    join(root, "node_modules/wrangler/bin/wrangler.js"),
    "deploy",
    "--dry-run",
    "--containers-rollout=none",
  ];
  assert.match(await run(process.execPath, deploy, app, { CI: "true", WRANGLER_SEND_METRICS: "false" }), /BERTH_STORE/);
});

describe("a new project that depends on the package", () => {
  const rig = new Rig({ entry: join(app, "src/main.ts") });

  test("runs an agent with a tool of its own, and serves the console", async () => {
    assert.equal((await rig.run("first", "my order")).text, 'Order: {"id":"1042","status":"shipped"}');
    assert.match(await (await rig.fetch("/")).text(), /<title>Berth/);
  });
});
