import { parse } from "../../api/fields.ts";
import { type LeaseSettings, leaseSettings } from "../../api/leases.ts";
import { Refusal } from "../../api/refusal.ts";
import type { RunConfig } from "../../app/app.ts";
import type { SecretRef, Workspace } from "../../app/workspace.ts";

/** The settings of a lease that a run starts for its thread. `before` has those of the lease that it wakes from. */
export function leaseSettingsOf<Env>(config: RunConfig<Env>, before: LeaseSettings | undefined): LeaseSettings {
  const { image = before?.image, instanceType = before?.instanceType, workspace = {} } = config;
  const setsDeadline = config.ttlSeconds || config.idleTimeoutSeconds;
  const { ttlSeconds, idleTimeoutSeconds } = setsDeadline ? config : (before ?? {});
  const named = workspace.source?.type === "local" ? workspace.source.path : workspace.root;
  const workdir = before?.workdir ?? named ?? "/workspace/project";
  return parse(leaseSettings, { ...before, image, instanceType, ttlSeconds, idleTimeoutSeconds, workdir });
}

/** The fields of berthd's run request that the app decides, with the values of the secrets that it names. */
export function runFieldsOf<Env>(config: RunConfig<Env>, env: Env) {
  const { harness, model, systemPrompts = [], policy, timeoutMs, approvalTimeoutMs, tools = [] } = config;
  const workspace = withGitToken({ source: { type: "none" }, ...config.workspace }, env);
  const names = [...config.modelKeys, ...secretNamesIn(workspace)];
  return {
    harness,
    model,
    systemPrompts: [...systemPrompts, ...tools.flatMap(({ guidance }) => guidance ?? [])],
    policy,
    timeoutMs,
    approvalTimeoutMs,
    workspace,
    env: config.env,
    // If berthd needs a secret that has no value, it fails the run and names the secret.
    secretValues: Object.fromEntries(names.map((name) => [name, readSecret(env, name)])),
    toolDescriptors: tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema })),
  };
}

function readSecret(env: unknown, name: string): string | undefined {
  if (name.startsWith("BERTH_"))
    throw new Refusal(500, "secret_forbidden", `${name} is the Worker's own, and no run may have it`);
  const value = (env as Record<string, unknown>)[name];
  return typeof value === "string" && value !== "" ? value : undefined;
}

function secretNamesIn(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [];
  const { __secretName: name } = value as Partial<SecretRef>;
  return typeof name === "string" ? [name] : Object.values(value).flatMap(secretNamesIn);
}

/** berthd takes this one secret as a value, not as a name. */
function withGitToken(workspace: Workspace, env: unknown): Workspace {
  const { source } = workspace;
  if (source?.type !== "git" || typeof source.auth?.token !== "object") return workspace;
  const name = source.auth.token.__secretName;
  const token = readSecret(env, name);
  if (!token)
    throw new Refusal(500, "secret_missing", `no value for the secret ${name}: set it with wrangler secret put`);
  return { ...workspace, source: { ...source, auth: { ...source.auth, token } } };
}
