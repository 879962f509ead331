// The default entry: one harness and one workspace, chosen by the Worker's variables. Callers choose neither.
import { type BerthEnv, createBerth, type Source, secret } from "./index.ts";

interface Env extends BerthEnv {
  BERTH_HARNESS: string;
  BERTH_MODEL: string;
  /** A git URL to clone for each thread. Without it, threads start empty. */
  BERTH_REPOSITORY?: string;
  GIT_TOKEN?: string;
}

const modelKeys = [
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_AUTH_TOKEN",
  "CLAUDE_CODE_OAUTH_TOKEN",
  "CODEX_API_KEY",
  "OPENAI_API_KEY",
  "XAI_API_KEY",
  "GEMINI_API_KEY",
];

function sourceOf({ BERTH_REPOSITORY: url, GIT_TOKEN }: Env): Source {
  if (!url) return { type: "none" };
  return { type: "git", url, auth: GIT_TOKEN ? { token: secret("GIT_TOKEN") } : undefined };
}

const berth = createBerth<Env>({
  run: (_run, env) => ({
    harness: env.BERTH_HARNESS,
    model: env.BERTH_MODEL,
    modelKeys,
    workspace: { source: sourceOf(env) },
  }),
});

export const { BerthLease } = berth;
export default berth.worker;
