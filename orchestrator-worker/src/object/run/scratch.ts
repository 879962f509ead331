import type { ObjectStorage } from "../../platform/storage.ts";

/** Well below a row's 2 MB. */
const partBytes = 1024 * 1024;

/** Texts of any length that the active run needs after a reset. They are deleted when the run ends. */
export class Scratch {
  constructor(private readonly storage: ObjectStorage) {}

  get(name: string): string | undefined {
    const decoder = new TextDecoder();
    let text: string | undefined;
    const parts = this.storage.sql<{ bytes: ArrayBuffer }>(
      "SELECT bytes FROM scratch WHERE name = ? ORDER BY part",
      name,
    );
    for (const { bytes } of parts) text = (text ?? "") + decoder.decode(bytes, { stream: true });
    return text;
  }

  put(name: string, text: string): void {
    this.putEncoded(name, new TextEncoder().encode(text));
  }

  /** Stores a text that is already UTF-8. */
  putEncoded(name: string, bytes: Uint8Array): void {
    this.delete(name);
    for (let part = 0; part === 0 || part * partBytes < bytes.length; part++) {
      const piece = bytes.slice(part * partBytes, (part + 1) * partBytes);
      this.storage.sql("INSERT INTO scratch VALUES (?, ?, ?)", name, part, piece.buffer);
    }
  }

  delete(name: string): void {
    this.storage.sql("DELETE FROM scratch WHERE name = ?", name);
  }

  clear(): void {
    this.storage.sql("DELETE FROM scratch");
  }
}
