const KiB = 1024;
const MiB = 1024 * KiB;
const GiB = 1024 * MiB;

/** Sizes in bytes, and counts. A request past one is refused, and a socket is closed. */
export const limits = {
  leaseRequest: 64 * KiB,
  /** A run request, a command, a tool's arguments or result, or a file of unknown length. */
  body: 16 * MiB,
  /** In a JSON body. Parsed, a body of nothing but `{}` would take more memory than an isolate has. */
  values: 200_000,
  /** A run's `metadata` and `caller` together. */
  runContext: 64 * KiB,
  choices: 512 * KiB,
  artifact: 1 * GiB,
  /** What a thread's agent may have saved, before another file is refused. */
  savedFiles: 1000,
  savedBytes: 20 * GiB,
  threadTokens: 1000,
  listedRuns: 1000,
  previews: 16,
  /** A preview request's URL and headers. With what we add, they fit berthd's limit. */
  previewHeaders: 15 * KiB,
  /** What a terminal or a tunnel has sent and its reader has not taken. */
  socketBacklog: 16 * MiB,
  /** berthd's limit on an event's line. */
  line: 1.5 * MiB,
} as const;

/** Cloudflare ends an alarm after 15 minutes. So one waits this long for each of its two jobs, which go on without it. */
export const alarmPatienceMs = 300_000;

/** How long the Durable Object waits for things, in milliseconds. */
export interface Timings {
  /** For a container to answer, over all attempts to start it. */
  readyMs: number;
  /** For one readiness probe, which can hang while a container starts. */
  probeMs: number;
  /** Between starts from a snapshot, which may not be restorable yet. */
  snapshotRetryMs: number;
  /** Before a failed save or destroy is tried again. */
  destroyRetryMs: number;
  /** For the archive of an ended lease's thread, before a snapshot alone will do. */
  archivePatienceMs: number;
  /** For either, before the container is destroyed unsaved. */
  giveUpSaveMs: number;
  /** Between snapshots of a thread that is in use. It bounds the work that is lost if its container dies. */
  checkpointMs: number;
  /** Between alarms while there is work. It bounds how long a reset goes unnoticed. */
  watchdogMs: number;
  /** For berthd to confirm a cancel, before its container is destroyed. */
  cancelMs: number;
  /** For a byte from berthd during a run, before its container is destroyed. It sends one every 15 s. */
  silenceMs: number;
  /** For a byte of a preview's answer. It is cut after one to two such spans without any. */
  previewSilenceMs: number;
  /** Between renewals of the container's inactivity timeout. */
  renewMs: number;
}

export const defaultTimings: Timings = {
  readyMs: 300_000,
  probeMs: 5_000,
  snapshotRetryMs: 3_000,
  destroyRetryMs: 15_000,
  archivePatienceMs: 3_600_000,
  giveUpSaveMs: 86_400_000,
  checkpointMs: 300_000,
  watchdogMs: 5_000,
  cancelMs: 30_000,
  silenceMs: 90_000,
  previewSilenceMs: 300_000,
  renewMs: 3_600_000,
};
