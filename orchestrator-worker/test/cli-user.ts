// Someone who uses the berth program in a checkout of their own.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { promisify } from "node:util";
import { apiToken, type Json, provided, type Rig } from "./rig.ts";

type Variables = Record<string, string>;

export const onWorker = (rig: Rig): Variables => ({ BERTH_URL: rig.worker.url, BERTH_API_TOKEN: apiToken });

/** A prompt on which the scripted model runs a command, and answers with its output. */
export const command = (script: string): string => `${script} # as a command`;

export const lines = (output: string): string[] => output.split("\n").filter(Boolean);
export const objects = (output: string): Json[] => lines(output).map((line) => JSON.parse(line));

export class User {
  readonly project: string;
  readonly env: Variables;

  private constructor(project: string, env: Variables) {
    this.project = project;
    this.env = env;
  }

  /** The checkout has one commit, with the files `a` and `b`. Its containers end with the test. */
  static async create(t: TestContext, variables: Variables): Promise<User> {
    const home = await mkdtemp(join(tmpdir(), "berth-user-"));
    const user = new User(join(home, "my shop"), { PATH: provided("PATH"), HOME: home, ...variables });
    await mkdir(user.project);
    await user.sh(
      "git init -q; git config user.name Me; git config user.email me@example.com; " +
        "seq 20 > a; echo b > b; echo '*.log' > .gitignore; git add .; git commit -qm first",
    );
    t.after(async () => {
      // An engine lists other users' containers too.
      const listed =
        (await user.berth(0, "list", "--json")).out + (await user.berth(0, "snapshot", "list", "--json")).out;
      const own = objects(listed).filter(({ project }) => project === user.project);
      if (own.length > 0) await user.berth(0, "stop", ...own.map(({ threadId }) => threadId));
      await rm(home, { recursive: true });
    });
    return user;
  }

  /** Runs a script in the checkout. It finds berth as `"$0"`. */
  async sh(script: string): Promise<string> {
    const options = { cwd: this.project, env: this.env };
    return (await promisify(execFile)("bash", ["-ec", script, provided("BERTH_PROGRAM")], options)).stdout;
  }

  /** Starts berth with no terminal. */
  start(...args: string[]) {
    return spawn(provided("BERTH_PROGRAM"), args, { cwd: this.project, env: this.env, detached: true });
  }

  async berth(code: number, ...args: string[]): Promise<{ out: string; err: string }> {
    const child = this.start(...args);
    const [out, err, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
    assert.equal(status, code, `berth ${args.join(" ")}\n${out}\n${err}`);
    return { out, err };
  }

  /** Runs berth in a terminal, types each answer once its prompt has been shown, and returns the screen. */
  async inTerminal(code: number, words: string, answers: [prompt: string, keys: string][]): Promise<string> {
    const env = { ...this.env, NO_COLOR: "1", SHELL: "/bin/sh", BERTH: provided("BERTH_PROGRAM") };
    const child = spawn("script", ["-qec", `exec "$BERTH" ${words}`, "/dev/null"], { cwd: this.project, env });
    const exited = once(child, "exit");
    let [screen, answered] = ["", 0];
    for await (const shown of child.stdout.setEncoding("utf8")) {
      screen += shown;
      const [prompt, keys] = answers[0] ?? [];
      if (prompt && screen.includes(prompt, answered)) {
        answered = screen.length;
        child.stdin.write(keys);
        answers.shift();
      }
    }
    assert.deepEqual([(await exited)[0], answers], [code, []], screen);
    return screen;
  }
}
