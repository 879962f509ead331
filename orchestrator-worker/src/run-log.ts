import { Refusal } from "./refusal.ts";
import { isBlank } from "./storage.ts";

export interface RunRecord {
  runId: string;
  threadId: string;
  status: "running" | "completed" | "failed" | "aborted";
  lastSeq: number;
  startedAt: number;
  updatedAt: number;
  finishedAt?: number;
  error?: { message: string; code?: string };
  usage?: unknown[];
}

/** What a run was asked, which its events do not say. */
export interface Asked {
  prompt: string;
  harness: string;
  model: string;
}

const promptCharacters = 16_384;

/** At up to three bytes each, these stay far below a row's 2 MB. A longer line has a row to itself. */
const batchCharacters = 256 * 1024;
const listedRuns = 1000;

/** A thread's runs and their events. An event is kept as the line that berthd sent. */
export class RunLog {
  constructor(private readonly storage: DurableObjectStorage) {}

  find(runId: string): RunRecord | undefined {
    const [row] = this.#rows("record", "WHERE id = ?", runId);
    return row && JSON.parse(row.record);
  }

  get(runId: string): RunRecord {
    const record = this.find(runId);
    if (!record) throw new Refusal(404, "run_not_found", "the thread has no such run");
    return record;
  }

  newestFirst(limit = listedRuns): (RunRecord & Asked)[] {
    const rows = this.#rows("record, asked", "ORDER BY number DESC LIMIT ?", limit);
    return rows.map(({ record, asked }) => ({ ...JSON.parse(record), ...JSON.parse(asked) }));
  }

  add(runId: string, threadId: string, { prompt, ...asked }: Asked): void {
    const kept = prompt.length > promptCharacters ? `${prompt.slice(0, promptCharacters - 1).toWellFormed()}…` : prompt;
    const now = Date.now();
    const record: RunRecord = { runId, threadId, status: "running", lastSeq: -1, startedAt: now, updatedAt: now };
    this.storage.sql.exec(
      "INSERT INTO runs (id, record, asked) VALUES (?, ?, ?)",
      runId,
      JSON.stringify(record),
      JSON.stringify({ ...asked, prompt: kept }),
    );
  }

  /** Stores events and moves the cursor, both or neither. A final event, which comes last, ends the record. */
  append(runId: string, lines: string[]): RunRecord {
    const { sql } = this.storage;
    const record = { ...this.get(runId), updatedAt: Date.now(), ...endingOf(lines.at(-1) ?? "{}") };
    this.storage.transactionSync(() => {
      for (const batch of batches(lines)) {
        record.lastSeq += batch.length;
        sql.exec("INSERT INTO batches VALUES (?, ?, ?)", runId, record.lastSeq, batch.join("\n"));
      }
      sql.exec("UPDATE runs SET record = ? WHERE id = ?", JSON.stringify(record), runId);
    });
    return record;
  }

  /** The next events after `lastSeq`, about a batch's worth. It is empty when there are none. */
  page(runId: string, lastSeq: number): string[] {
    const query = "SELECT last_seq, lines FROM batches WHERE run = ? AND last_seq > ? ORDER BY last_seq";
    const rows: string[][] = [];
    let characters = 0;
    for (const row of this.storage.sql.exec<{ last_seq: number; lines: string }>(query, runId, lastSeq)) {
      rows.push(row.lines.split("\n").slice(lastSeq - row.last_seq));
      characters += row.lines.length;
      if (characters >= batchCharacters) break;
    }
    return rows.flat();
  }

  *lines(runId: string): Generator<string> {
    for (let lastSeq = -1, page = this.page(runId, -1); page.length > 0; page = this.page(runId, lastSeq)) {
      yield* page;
      lastSeq += page.length;
    }
  }

  #rows(columns: string, clause: string, parameter: string | number): { record: string; asked: string }[] {
    if (isBlank(this.storage)) return [];
    return this.storage.sql
      .exec<{ record: string; asked: string }>(`SELECT ${columns} FROM runs ${clause}`, parameter)
      .toArray();
  }
}

function* batches(lines: string[]): Generator<string[]> {
  let batch: string[] = [];
  let characters = 0;
  for (const line of lines) {
    if (batch.length > 0 && characters + line.length > batchCharacters) {
      yield batch;
      batch = [];
      characters = 0;
    }
    batch.push(line);
    characters += line.length + 1;
  }
  if (batch.length > 0) yield batch;
}

function endingOf(line: string): Partial<RunRecord> {
  const { type, outcome, message, code, usage } = JSON.parse(line);
  const ended = { finishedAt: Date.now(), usage: usage?.length ? usage : undefined };
  if (type === "RUN_ERROR") return { ...ended, status: "failed", error: { message, code } };
  if (type === "RUN_FINISHED") return { ...ended, status: outcome?.type === "cancelled" ? "aborted" : "completed" };
  return {};
}
