// All that a Durable Object has stored, as JSON.
export interface Dump {
  keys: [string, unknown][];
  statements: string[];
  /** In base64, by their names below the object's folder in R2. */
  files: [string, string][];
}

export async function dump({ storage: { kv, sql }, id }: DurableObjectState, bucket: R2Bucket): Promise<Dump> {
  const keys = [...kv.list<object>()].filter(([key]) => !key.startsWith("test "));
  for (const [key, value] of keys) if (key === "lease") Object.assign(value, { token: "marker-berthd-token" });
  const schema = sql.exec(
    "SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB '_*' AND name NOT GLOB 'sqlite_*'",
  );
  const statements = schema.toArray().flatMap(({ type, name, sql: creation }) => {
    if (type !== "table") return `${creation}`;
    const values = sql.exec(`SELECT * FROM ${name}`).columnNames.map((column) => `quote(${column})`);
    const rows = [...sql.exec(`SELECT ${values} FROM ${name} ORDER BY rowid`).raw()];
    return [`${creation}`, ...rows.map((row) => `INSERT INTO ${name} VALUES (${row})`)];
  });
  const files: Dump["files"] = [];
  for (const { key } of (await bucket.list({ prefix: `${id}/` })).objects) {
    const bytes = await (await bucket.get(key))?.bytes();
    files.push([key.slice(`${id}/`.length), bytes?.toBase64() ?? ""]);
  }
  return { keys, statements, files };
}

export async function restore({ storage, id }: DurableObjectState, bucket: R2Bucket, dumped: Dump): Promise<void> {
  for (const [name, content] of dumped.files) await bucket.put(`${id}/${name}`, Uint8Array.fromBase64(content));
  for (const statement of dumped.statements) storage.sql.exec(statement);
  for (const [key, value] of dumped.keys) storage.kv.put(key, value);
}
