import * as z from "zod";
import { limits } from "../../api/limits.ts";
import { bodyFrom, messageOf, Refusal } from "../../api/refusal.ts";
import type { Machine } from "../../platform/container.ts";
import { isBlank } from "../../platform/storage.ts";
import type { Store } from "../../platform/store.ts";
import { pause, persist, within } from "../../support/waiting.ts";
import { tool } from "../../tools/tool.ts";
import type { LeaseRecord } from "../lease/record.ts";

export interface Artifact {
  id: string;
  runId: string;
  /** A file that the agent saved, a run's patch, or the whole of what was cut from an event. */
  kind: "file" | "patch" | "content";
  name: string;
  /** One that could not be stored has `error` in place of this. */
  bytes?: number;
  error?: string;
  createdAt: number;
}

/** `part` is "patch", "content/N" or "file/KEY". With neither `bytes` nor `error`, it is still in the container. */
export type ArtifactRow = {
  id: string;
  run: string;
  part: string;
  name: string;
  bytes: number | null;
  error: string | null;
  created_at: number;
};

const pageRows = 1000;
const attempts = 4;
const retryMs = 500;
const lastChanceMs = 10_000;
const answerPatienceMs = 300_000;

export const artifactFile = (id: string) => `artifacts/${id}`;

/** What a thread keeps in R2 of its runs' work. */
export class Artifacts {
  #collecting: Promise<void> | undefined;
  /** berthd's latest, since a collection can outlast the lease that began it. */
  #token = "";
  readonly #savingFiles = new Set<Promise<unknown>>();

  constructor(
    private readonly storage: DurableObjectStorage,
    private readonly machine: Machine,
    private readonly store: Store,
  ) {}

  /** Notes what a run's new events leave in the container, for `collect`. Reports whether there is any. */
  notice(runId: string, lines: string[], ended: boolean): boolean {
    // Only a line that is full has had something cut from it.
    const cut = lines.filter((line) => line.length > limits.line / 4);
    const routes = cut.map((line) => JSON.parse(line).metadata?.berth?.cut?.route ?? "");
    const numbers = routes.flatMap((route) => /\/content\/(\d+)$/.exec(route)?.[1] ?? []);
    for (const number of numbers) this.#add(crypto.randomUUID(), runId, `content/${number}`, `content-${number}.txt`);
    if (ended) this.#add(crypto.randomUUID(), runId, "patch", "changes.patch");
    return ended || numbers.length > 0;
  }

  get owed(): boolean {
    return this.#nextOwed() !== undefined;
  }

  /** Fetches all that has been noted. It never fails: an artifact that cannot be had says why. */
  collect(lease: LeaseRecord): Promise<void> {
    this.#token = lease.token;
    const work = async () => {
      for (let row = this.#nextOwed(); row; row = this.#nextOwed()) await this.#fetch(row);
      this.#collecting = undefined;
    };
    if (this.owed) this.#collecting ??= work();
    return this.#collecting ?? Promise.resolve();
  }

  /** Called before the container is destroyed, which must not wait long. */
  async lastChance(lease: LeaseRecord): Promise<void> {
    if (this.machine.running) await pause(lastChanceMs, this.collect(lease));
    if (!this.owed) return;
    const sql = "UPDATE artifacts SET error = ? WHERE bytes IS NULL AND error IS NULL";
    this.storage.sql.exec(sql, "the container was gone before this could be stored");
  }

  /** Resolves when nothing is on its way to the store. */
  async settled(): Promise<void> {
    do await Promise.allSettled([this.#collecting, ...this.#savingFiles]);
    while (this.#savingFiles.size > 0);
  }

  /** Stores a file that the agent can read, once for each key. */
  saveFile(lease: LeaseRecord, runId: string, key: string, file: FileToSave, signal: AbortSignal): Promise<Artifact> {
    const saving = this.#saveFile(lease, runId, key, file, signal).finally(() => this.#savingFiles.delete(saving));
    this.#savingFiles.add(saving);
    return saving;
  }

  async #saveFile(
    lease: LeaseRecord,
    runId: string,
    key: string,
    file: FileToSave,
    signal: AbortSignal,
  ): Promise<Artifact> {
    const { sql } = this.storage;
    signal.throwIfAborted(); // the thread may be gone
    const known = this.#rows("run = ? AND part = ?", runId, `file/${key}`)[0];
    if (known && known.bytes !== null) return describe(known);
    const path = file.path.startsWith("/") ? file.path : `${lease.workdir}/${file.path}`;
    const { count, bytes } = sql
      .exec<{ count: number; bytes: number }>(
        "SELECT count(*) AS count, total(bytes) AS bytes FROM artifacts WHERE part LIKE 'file/%'",
      )
      .one();
    if (count >= limits.savedFiles || bytes >= limits.savedBytes) {
      const most = `${limits.savedFiles} files or ${limits.savedBytes} bytes`;
      throw new Refusal(429, "too_many_artifacts", `the thread has saved ${most}, which is the limit`);
    }
    const query = new URLSearchParams({ path, user: "agent" });
    // The row comes first, so that a reset cannot leave a file that nothing names.
    const id = known?.id ?? crypto.randomUUID();
    const name = file.name ?? path.slice(path.lastIndexOf("/") + 1);
    this.#add(id, runId, `file/${key}`, name, "the Worker restarted while this was being stored");
    try {
      await this.#transfer(
        id,
        () => this.machine.fetch(lease.token, `/v1/files?${query}`, { signal }),
        () => !signal.aborted,
      );
    } catch (error) {
      await this.store.clear(artifactFile(id));
      sql.exec("DELETE FROM artifacts WHERE id = ?", id);
      throw error;
    }
    return describe(this.#known(id));
  }

  /** Oldest first. A run that changed nothing has no patch here. */
  async list(after: number): Promise<{ artifacts: Artifact[]; next?: string }> {
    await this.settled();
    const clause = "rowid > ? AND (error NOT NULL OR bytes > 0 OR part LIKE 'file/%') ORDER BY rowid LIMIT ?";
    const rows = this.#rows(clause, after, pageRows);
    return { artifacts: rows.map(describe), next: rows[pageRows - 1]?.rowid.toString() };
  }

  /** An artifact as a file to save, whatever it holds. */
  async download(id: string): Promise<Response> {
    const row = this.#known(id);
    const name = encodeURIComponent(row.name.toWellFormed()).replace(
      /['()*]/g,
      (c) => `%${c.charCodeAt(0).toString(16)}`,
    );
    const disposition = `attachment; filename*=UTF-8''${name}`;
    return this.#respond(row, { "Content-Type": "application/octet-stream", "Content-Disposition": disposition });
  }

  /** A run's patch or content, if it is in the store. */
  async part(runId: string, part: string): Promise<Response | undefined> {
    await this.#collecting;
    const row = this.#rows("run = ? AND part = ? AND bytes NOT NULL", runId, part)[0];
    const type = part === "patch" ? "text/x-diff" : "text/plain; charset=utf-8";
    return row && this.#respond(row, { "Content-Type": type });
  }

  async #respond({ id, bytes, error }: ArtifactRow, headers: Record<string, string>): Promise<Response> {
    const body = bytes === 0 ? "" : (await this.store.get(artifactFile(id)))?.body;
    if (body === undefined) throw new Refusal(410, "artifact_lost", error ?? "the artifact is no longer in the bucket");
    const inert = { "X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox; default-src 'none'" };
    return new Response(body, { headers: { ...headers, ...inert } });
  }

  async #fetch({ id, run, part }: ArtifactRow): Promise<void> {
    const { sql } = this.storage;
    const path = `/runs/${encodeURIComponent(run)}/${part}`;
    const ask = () => within(answerPatienceMs, (signal) => this.machine.fetch(this.#token, path, { signal }));
    await this.#transfer(id, ask, () => this.#nextOwed()?.id === id).catch((error) => {
      // The run never reached its workspace, or has said in an event that it has no diff.
      if (statusOf(error) === 404 && part === "patch") sql.exec("DELETE FROM artifacts WHERE id = ?", id);
      else sql.exec("UPDATE artifacts SET error = ? WHERE id = ?", messageOf(error), id);
    });
  }

  /** Stores berthd's answer as an artifact's bytes. What may be a passing failure is tried again. */
  #transfer(id: string, ask: () => Promise<Response>, wanted: () => boolean): Promise<void> {
    const worthRepeating = (error: unknown) => statusOf(error) >= 500 && this.machine.running && wanted();
    return persist({ attempts, pauseMs: retryMs, worthRepeating }, async () => {
      const response = await ask();
      const empty = response.ok && response.headers.get("Content-Length") === "0";
      const bytes = empty ? 0 : await this.store.put(artifactFile(id), await bodyFrom(response), limits.artifact);
      this.storage.sql.exec("UPDATE artifacts SET bytes = ?, error = NULL WHERE id = ?", bytes, id);
    });
  }

  #add(id: string, runId: string, part: string, name: string, error: string | null = null): void {
    const sql = "INSERT OR IGNORE INTO artifacts VALUES (?, ?, ?, ?, NULL, ?, ?)";
    this.storage.sql.exec(sql, id, runId, part, name, error, Date.now());
  }

  #nextOwed(): ArtifactRow | undefined {
    return this.#rows("bytes IS NULL AND error IS NULL ORDER BY rowid LIMIT 1")[0];
  }

  #known(id: string): ArtifactRow {
    const row = this.#rows("id = ?", id)[0];
    if (!row) throw new Refusal(404, "artifact_not_found", "the thread has no such artifact");
    return row;
  }

  #rows(clause: string, ...parameters: (string | number)[]) {
    if (isBlank(this.storage)) return [];
    const query = `SELECT rowid, * FROM artifacts WHERE ${clause}`;
    return this.storage.sql.exec<ArtifactRow & { rowid: number }>(query, ...parameters).toArray();
  }
}

function statusOf(error: unknown): number {
  return error instanceof Refusal ? error.status : 500;
}

function describe({ id, run, part, name, bytes, error, created_at }: ArtifactRow): Artifact {
  const kind = part.split("/")[0] as Artifact["kind"];
  return { id, runId: run, kind, name, bytes: bytes ?? undefined, error: error ?? undefined, createdAt: created_at };
}

const fileToSave = z.object({
  path: z.string().min(1).max(4095).describe("The file's path: absolute, or from the top of the workspace."),
  name: z.string().min(1).max(255).optional().describe("What to call it. By default, the file's own name."),
});
export type FileToSave = z.output<typeof fileToSave>;

/** A host tool with which the agent hands over a file that outlives its container. */
export const saveArtifact = tool({
  name: "saveArtifact",
  description:
    "Saves one file for the user to download, such as a report, a build or a screenshot. It outlives this container.",
  input: fileToSave,
  idempotent: true,
  execute: (file, { thread }) => thread.saveArtifact(file),
});
