import type { Choices, InstanceType } from "../api/leases.ts";
import type { Timings } from "../api/limits.ts";
import type { HostTool } from "../tools/tool.ts";

/** What the Worker itself reads from `env`. */
export interface BerthEnv {
  BERTH_LEASES: DurableObjectNamespace;
  /** Holds threads' archives and artifacts. */
  BERTH_STORE: R2Bucket;
  BERTH_API_TOKEN?: string;
  /** Where containers reach this Worker. By default, the host that a run was posted to. */
  PUBLIC_HOSTNAME?: string;
  /** A host with wildcard DNS that leads to this Worker, such as `*.example.com`. Previews are served below it. */
  PREVIEW_HOSTNAME?: string;
  /** `true` publishes previews through cloudflared's quick tunnels, if there is no PREVIEW_HOSTNAME. */
  PREVIEW_TUNNELS?: string | boolean;
}

export interface SecretRef {
  __secretName: string;
}

/** Names a secret of the Worker's `env`. Its value is read for each run, and is not stored. */
export function secret(name: string): SecretRef {
  return { __secretName: name };
}

export type Source =
  | { type: "none" }
  | { type: "local"; path: string }
  | {
      type: "git";
      url: string;
      ref?: string;
      depth?: number | "full";
      auth?: { username?: string; token: string | SecretRef };
    };

export type Skill =
  | { kind: "file"; path: string; content: string }
  | { kind: "git"; repo: string; secret?: SecretRef; into?: string }
  | {
      kind: "mcp";
      name: string;
      config: { url: string; headers?: Record<string, string | SecretRef | { __bearerRef: SecretRef }> };
    }
  | { kind: "agent-skill"; name: string };

/** berthd's `workspace`. docs/protocol.md describes it. */
export interface Workspace {
  source?: Source;
  root?: string;
  setup?: string[];
  scripts?: Record<string, string>;
  instructions?: string;
  packageManager?: string;
  plugins?: string[];
  skills?: Skill[];
  /** Variables for the agent, redacted from events. */
  secrets?: Record<string, SecretRef>;
}

type Verdict = "allow" | "ask" | "deny";

export interface Policy {
  commands?: Partial<Record<Verdict, string[]>>;
  capabilities?: { fileWrite?: Verdict; network?: Verdict };
  default?: Verdict;
}

/** A run, as the app's code sees it. */
export interface RunInfo {
  runId: string;
  threadId: string;
  /** Whatever the caller sent. Check it before it decides anything. */
  metadata: Record<string, unknown>;
  /** What `authorize` returned, or what the thread token was made with. It is absent for the API token. */
  caller?: Caller;
  /** What the caller chose of the app's `offer`. It is laid over the run's configuration. */
  choices: Choices;
  /** The W3C Trace Context headers of the request that started the run, unchecked. */
  traceparent?: string;
  tracestate?: string;
}

/** Plain JSON, stored while its run is active. */
export type Caller = Record<string, unknown>;

export interface RunConfig<Env> {
  harness: string;
  model: string;
  /** Names of the secrets that may hold the model's key. They reach berthd, and never the agent. */
  modelKeys: string[];
  workspace?: Workspace;
  systemPrompts?: string[];
  policy?: Policy;
  tools?: HostTool<Env>[];
  /** Variables for the agent that are not secret. */
  env?: Record<string, string>;
  timeoutMs?: number;
  approvalTimeoutMs?: number;
  /** This and the rest apply when the run starts the thread's container. A thread that wakes keeps those not given. */
  image?: string;
  instanceType?: InstanceType;
  ttlSeconds?: number;
  idleTimeoutSeconds?: number;
}

/** What a request without the API token asks for. */
export interface Access<Env> {
  request: Request;
  env: Env;
  /** Its bearer token or WebSocket token. */
  token: string | undefined;
  threadId: string;
  action: Action;
}

/** `run` covers starting, steering, approving, cancelling, sleeping and waking, and being the new thread of a fork. */
export type Action = "read" | "run" | "fork" | "delete";

/** What callers may choose for a run. By default, nothing. */
export interface Offer {
  /** Harnesses that any caller may choose, each with its model. */
  harnesses?: Record<string, string>;
  /** Lets the API token's holder choose any harness and model, and the other `choices`. */
  settings?: boolean;
}

export interface App<Env> {
  /** A function is called when a run is posted and again after each reset, and should give the same answer. */
  run: RunConfig<Env> | ((run: RunInfo, env: Env) => RunConfig<Env> | Promise<RunConfig<Env>>);
  /** Admits others than the API token's holder to a thread, by returning who they are. Leases stay closed to them. */
  authorize?: (access: Access<Env>) => Caller | undefined | Promise<Caller | undefined>;
  offer?: (env: Env) => Offer;
  /** Whether to serve the web console at `/`. By default it is served. */
  console?: boolean;
  /** berthd's settings, for each new container. Keep secrets out: commands that run as root can read these. */
  containerEnv?: (env: Env) => Record<string, string>;
  timings?: Partial<Timings>;
}
