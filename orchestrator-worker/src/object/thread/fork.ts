import type { LeaseSettings } from "../../api/leases.ts";
import { messageOf, Refusal, refusalFrom } from "../../api/refusal.ts";
import type { BerthEnv } from "../../app/app.ts";
import { migrate } from "../../platform/storage.ts";
import type { Store } from "../../platform/store.ts";
import { ObjectClient } from "../../rpc/client.ts";
import { settingsOf } from "../lease/record.ts";
import type { Surroundings } from "../run/active-run.ts";
import { artifactFile } from "../saves/artifacts.ts";
import type { SleepState } from "../saves/saves.ts";
import { markFinished, markUnfinished } from "./unfinished.ts";

const tables = ["runs", "batches", "artifacts"] as const;
type Table = (typeof tables)[number];
type Row = Record<string, SqlStorageValue>;

/** What a thread offers to be forked from. Rows that it gains afterwards are no part of the fork. */
interface Origin extends Pick<SleepState, "save" | "loss" | "notices"> {
  storeOwner: string;
  settings: LeaseSettings;
  lastRows: Record<Table, number>;
}

/** A fork that the gateway has checked and admitted. */
export interface NewFork {
  threadId: string;
  leaseId: string;
  /** The same on each attempt, so that a repeat finds its own work. */
  creation: string;
  from: { threadId: string; leaseId: string };
}

const pageCharacters = 4 * 1024 * 1024;
const archiveAttempts = 3;
const copiesAtOnce = 3;

/** The origin's side: saves the thread as it is now. Its lease must be ready or ended, with no run in progress. */
export async function offerOrigin<Env>({ lease, saves, storage, store }: Surroundings<Env>, threadId: string) {
  const lastRow = (table: Table) => storage.sql.exec(`SELECT coalesce(max(rowid), 0) AS last FROM ${table}`).one().last;
  const lastRows = Object.fromEntries(tables.map((table) => [table, lastRow(table)])) as Origin["lastRows"];
  const record = lease.known();
  await (record.end ? lease.status() : saves.save(record, threadId));
  const { save, loss, notices } = saves.state;
  if (!save)
    throw new Refusal(409, "nothing_saved", `the thread has nothing to fork from: ${loss ?? record.end?.reason}`);
  return { save, loss, notices, storeOwner: store.owner, settings: settingsOf(record), lastRows } satisfies Origin;
}

/** The origin's side: a page of a table's rows. */
export function offerRows(sql: SqlStorage, table: string, after: number, last: number): Row[] {
  const known = tables.find((name) => name === table);
  const rows: Row[] = [];
  let characters = 0;
  for (const row of sql.exec(`SELECT rowid AS at, * FROM ${known} WHERE rowid > ? AND rowid <= ?`, after, last)) {
    rows.push(row);
    characters += Object.values(row).reduce((sum: number, value) => sum + String(value).length, 0);
    if (characters >= pageCharacters) break;
  }
  return rows;
}

type Ask = <Answer>(method: string, path: string, query?: object) => Promise<Answer>;

/** The new thread's side. It has copies of everything, and so owes its origin nothing. */
export async function becomeFork<Env extends BerthEnv>(parts: Surroundings<Env>, fork: NewFork): Promise<void> {
  const { env, storage, store, saves, lease } = parts;
  const source = new ObjectClient(env, fork.from.leaseId);
  const ask: Ask = async (method, path, query) => {
    const response = await source.ask(
      method,
      `${path}?${new URLSearchParams({ ...query, threadId: fork.from.threadId })}`,
    );
    if (!response.ok) throw await refusalFrom(response);
    return response.json();
  };
  let origin = await ask<Origin>("POST", "/thread/origin");
  migrate(storage);
  markUnfinished(parts, "fork");
  try {
    origin = await copyArchive(store, ask, origin);
    for (const table of tables) {
      for await (const rows of pagesOf(table, origin.lastRows[table], ask)) {
        for (const { at: _, ...row } of rows) insert(storage.sql, table, renamed(row, fork.threadId));
        if (table === "artifacts") await copyArtifacts(store, origin, rows);
      }
    }
    // A deletion of the origin would have taken files that were still to be copied.
    await ask("GET", "/thread/rows", { table: "runs", after: 0, last: 0 });
    lease.open({ ...origin.settings, id: fork.leaseId, creation: fork.creation, threadId: fork.threadId });
  } catch (error) {
    await undoFork(parts).catch(console.warn); // the alarm tries again
    if (error instanceof Refusal) throw error;
    throw new Refusal(503, "fork_failed", `the thread could not be copied: ${messageOf(error)}`);
  }
  // What the origin has lost and not yet told a run of, the fork has lost too.
  saves.change({ save: origin.save, loss: origin.loss, notices: origin.notices });
  markFinished(storage);
}

/**
 * Returns the offer whose archive was copied, since a later save of the origin's may have just replaced it.
 * If it is gone for good, waking says so.
 */
async function copyArchive(store: Store, ask: Ask, origin: Origin, attempts = archiveAttempts): Promise<Origin> {
  const archive = origin.save?.archive;
  if (!archive || (await store.copy(origin.storeOwner, archive.name)) || attempts === 1) return origin;
  return copyArchive(store, ask, await ask<Origin>("POST", "/thread/origin"), attempts - 1);
}

async function* pagesOf(table: Table, last: number, ask: Ask): AsyncGenerator<Row[]> {
  for (let after = 0; after < last; ) {
    const rows = await ask<Row[]>("GET", "/thread/rows", { table, after, last });
    after = Number(rows.at(-1)?.at ?? last);
    yield rows;
  }
}

/** It fails only once no copy is under way, so that none can arrive after the fork is undone. */
async function copyArtifacts(store: Store, { storeOwner }: Origin, rows: Row[]): Promise<void> {
  const files = rows.filter(({ bytes }) => bytes !== null);
  const copyRest = async () => {
    for (let row = files.pop(); row; row = files.pop()) await store.copy(storeOwner, artifactFile(`${row.id}`));
  };
  const copies = await Promise.allSettled(Array.from({ length: copiesAtOnce }, copyRest));
  for (const copy of copies) if (copy.status === "rejected") throw copy.reason;
}

/** Removes what a fork that failed, or that a reset cut short, had copied. */
export async function undoFork<Env>({ storage, store }: Surroundings<Env>): Promise<void> {
  for (const table of tables) storage.sql.exec(`DELETE FROM ${table}`);
  await store.clear();
  markFinished(storage);
}

function insert(sql: SqlStorage, table: Table, row: Row): void {
  const columns = Object.keys(row);
  sql.exec(`INSERT INTO ${table} (${columns}) VALUES (${columns.map(() => "?")})`, ...Object.values(row));
}

/** A run's record and its first and last events name the thread. */
function renamed(row: Row, threadId: string): Row {
  const rename = (json: string) => JSON.stringify({ ...JSON.parse(json), threadId });
  if (typeof row.record === "string") return { ...row, record: rename(row.record) };
  if (typeof row.lines !== "string") return row;
  return { ...row, lines: row.lines.replace(/(?<=^|\n)\{"type":"RUN_(?:STARTED|FINISHED)"[^\n]*/g, rename) };
}
