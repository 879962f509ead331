/** Entry N takes the storage from version N to N + 1. Add to the list; never edit it. */
const migrations = [
  `CREATE TABLE runs (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL, asked TEXT NOT NULL);
   CREATE TABLE batches (position INTEGER PRIMARY KEY, stored_at INTEGER NOT NULL, lines TEXT NOT NULL);
   CREATE TABLE scratch (name TEXT NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (name, part));
   CREATE TABLE artifacts (id TEXT NOT NULL UNIQUE, run TEXT NOT NULL, part TEXT NOT NULL, name TEXT NOT NULL,
     bytes INTEGER, error TEXT, created_at INTEGER NOT NULL, UNIQUE (run, part));
   CREATE INDEX owed_artifacts ON artifacts (bytes) WHERE bytes IS NULL AND error IS NULL;
   CREATE TABLE tokens (hash TEXT PRIMARY KEY, expires_at INTEGER NOT NULL, opens TEXT NOT NULL);`,
];

const partBytes = 1024 * 1024;

/** Nothing is written before the first lease or token, so asking about an unknown id leaves no storage behind. */
export function isBlank(storage: DurableObjectStorage): boolean {
  return storage.kv.get("version") === undefined;
}

export function migrate(storage: DurableObjectStorage): void {
  const version = storage.kv.get<number>("version") ?? 0;
  if (version > migrations.length) {
    throw new Error(
      `the storage has version ${version}, and this Worker reads ${migrations.length}: deploy a newer one`,
    );
  }
  if (version === migrations.length) return;
  storage.transactionSync(() => {
    for (const statements of migrations.slice(version)) storage.sql.exec(statements);
    storage.kv.put("version", migrations.length);
  });
}

/** Texts of any length that the active run needs after a reset. They go when it ends. */
export class Scratch {
  constructor(private readonly sql: SqlStorage) {}

  get(name: string): string | undefined {
    const decoder = new TextDecoder();
    let text: string | undefined;
    const parts = this.sql.exec<{ bytes: ArrayBuffer }>("SELECT bytes FROM scratch WHERE name = ? ORDER BY part", name);
    for (const { bytes } of parts) text = (text ?? "") + decoder.decode(bytes, { stream: true });
    return text;
  }

  put(name: string, text: string): void {
    this.delete(name);
    const bytes = new TextEncoder().encode(text);
    for (let part = 0; part === 0 || part * partBytes < bytes.length; part++) {
      const piece = bytes.slice(part * partBytes, (part + 1) * partBytes);
      this.sql.exec("INSERT INTO scratch VALUES (?, ?, ?)", name, part, piece.buffer);
    }
  }

  delete(name: string): void {
    this.sql.exec("DELETE FROM scratch WHERE name = ?", name);
  }

  clear(): void {
    this.sql.exec("DELETE FROM scratch");
  }
}
