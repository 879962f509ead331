import * as z from "zod";
import type { Policy } from "../app/app.ts";
import { byteLength } from "../http/bodies.ts";
import { sha256 } from "../support/tokens.ts";
import { limits } from "./limits.ts";

export const instanceTypes = ["standard-1", "standard-2", "standard-3", "standard-4"] as const;
export type InstanceType = (typeof instanceTypes)[number];

const broadPaths = new Set(
  "/ /bin /boot /dev /etc /home /lib /lib64 /media /mnt /opt /proc /root /run /sbin /srv /sys /tmp /usr /var /workspace".split(
    " ",
  ),
);
const maxDeadlineSeconds = 365 * 24 * 3600;

// A URL cannot hold these as a path segment, however they are encoded.
const addressable = (id: string) => id !== "." && id !== "..";

export const leaseId = z
  .string("is required")
  .regex(/^[A-Za-z0-9_.:-]{1,128}$/, "must be 1 to 128 of A-Z a-z 0-9 _ . : -")
  .refine(addressable, "must not be . or ..");

/** A run's or a thread's id. */
export const freeId = z
  .string("is required, as text")
  .refine((id) => id !== "" && id.isWellFormed() && byteLength(id) <= 256, "must be 1 to 256 bytes of text")
  .refine(addressable, "must not be . or ..");

export async function leaseIdOf(threadId: string): Promise<string> {
  return leaseId.safeParse(threadId).success ? threadId : `thread-${await sha256(threadId)}`;
}

function cleanPath(path: string): string {
  const kept: string[] = [];
  for (const segment of path.split("/")) {
    if (segment === "..") kept.pop();
    else if (segment !== "" && segment !== ".") kept.push(segment);
  }
  return `/${kept.join("/")}`;
}

/** Clients in Go send an unset field as null, "" or 0. */
function unsetIfZero<Schema extends z.ZodType>(schema: Schema) {
  return z.preprocess((value) => (value === null || value === "" || value === 0 ? undefined : value), schema);
}

const deadline = unsetIfZero(z.int().positive().max(maxDeadlineSeconds).optional());

export const leaseSettings = z.object({
  workdir: unsetIfZero(
    z
      .string()
      .max(1024)
      .regex(/^\/[^\0]*$/, "must be an absolute path")
      .transform(cleanPath)
      .refine((path) => !broadPaths.has(path), "is a broad system path; use a folder such as /workspace/project")
      .default("/workspace/crabbox"),
  ),
  instanceType: unsetIfZero(
    z
      .enum([...instanceTypes, "basic"], `must be one of ${instanceTypes.join(", ")}`)
      .transform((type): InstanceType => (type === "basic" ? "standard-1" : type))
      .default("standard-4"),
  ),
  image: unsetIfZero(z.string().max(128).default("default")),
  snapshotId: unsetIfZero(z.string().max(1024).optional()),
  ttlSeconds: deadline,
  idleTimeoutSeconds: deadline,
  labels: unsetIfZero(z.record(z.string(), z.string()).default({})),
});
export type LeaseSettings = z.output<typeof leaseSettings>;

export const leaseNaming = z
  .object({
    id: unsetIfZero(leaseId.optional()),
    leaseId: unsetIfZero(leaseId.optional()),
    sleeps: z.boolean().nullish(),
  })
  .transform((body) => ({ id: body.id ?? body.leaseId, sleeps: body.sleeps === true }))
  .pipe(z.object({ id: leaseId, sleeps: z.boolean() }));

export const snapshotRequest = z.object({ name: unsetIfZero(z.string().max(128).optional()) });

export const jsonObject = z.looseObject({});

// berthd judges what is in a message.
const messages = z.array(jsonObject, "is required, as a list").min(1, "must not be empty");

const choices = z
  .object({
    harness: freeId,
    model: freeId,
    systemPrompts: z.array(z.string()),
    policy: z.custom<Policy>((value) => jsonObject.safeParse(value).success, "must be an object"),
    env: z.record(z.string(), z.string()),
    setup: z.array(z.string()),
    instructions: z.string(),
    timeoutMs: z.int().positive(),
  })
  .partial();
export type Choices = z.output<typeof choices>;

export const runRequest = z.object({
  threadId: freeId,
  runId: freeId.optional(),
  messages,
  metadata: jsonObject.nullish(),
  choices: choices.nullish(),
});
export type RunRequest = z.output<typeof runRequest>;

/** AG-UI's RunAgentInput. */
export const agentRequest = z
  .object({
    threadId: freeId,
    runId: freeId.optional(),
    messages,
    forwardedProps: jsonObject.nullish(),
    context: z.array(z.object({ description: z.string(), value: z.string() })).nullish(),
    tools: z.array(z.unknown()).max(0, "the agent cannot call a client's tools; declare them as host tools").nullish(),
    resume: z.array(z.unknown()).max(0, "runs are not interrupted; answer at /runs/{id}/approvals").nullish(),
  })
  .transform(({ threadId, runId, messages, forwardedProps, context }): RunRequest => {
    const told = (context ?? []).map(({ description, value }) => ({
      role: "system",
      content: `${description}:\n${value}`,
    }));
    return { threadId, runId, messages: [...told, ...messages], metadata: forwardedProps };
  });

export const cursor = z.object({
  lastSeq: z
    .string()
    .regex(/^(-1|\d{1,15})$/, "must be a whole number, -1 or more")
    .transform(Number),
});

export const page = z.object({ after: z.string().regex(/^\d{1,15}$/, "must be the `next` of the page before") });

export const listing = z.object({
  runs: z.coerce.number("must be a number").int().min(0).max(limits.listedRuns).default(limits.listedRuns),
});

export const forkRequest = z.object({ threadId: unsetIfZero(freeId.optional()) });

export const scopes = ["terminal", "files", "fork"] as const;
export type Scope = (typeof scopes)[number];

export const tokenRequest = z.object({
  ttlSeconds: unsetIfZero(
    z
      .int()
      .positive()
      .max(24 * 3600)
      .default(3600),
  ),
  scopes: unsetIfZero(z.array(z.enum(scopes, `must be one of ${scopes.join(", ")}`)).default([])),
  caller: unsetIfZero(jsonObject.default({})),
});
export type TokenRequest = z.output<typeof tokenRequest>;
