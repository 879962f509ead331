import { tooLarge } from "./bodies.ts";
import { within } from "./waiting.ts";

/** R2 wants parts of one size, and at most 10,000 of them. */
const partBytes = 8 * 1024 * 1024;
const mostBytes = 10_000 * partBytes;
const partPatienceMs = 300_000;

/** One Durable Object's files in R2. No other reads them but to copy, so deleting them breaks nothing else. */
export class Store {
  constructor(
    private readonly bucket: R2Bucket,
    readonly owner: string,
  ) {}

  /** Stores a stream of unknown length, wholly or not at all, and returns its length. */
  async put(name: string, body: ReadableStream, limit = mostBytes): Promise<number> {
    const key = this.#key(name);
    const reader = body.getReader({ mode: "byob" });
    const parts: R2UploadedPart[] = [];
    let upload: R2MultipartUpload | undefined;
    let whole: Uint8Array | undefined;
    let bytes = 0;
    // One buffer serves every part, since many Durable Objects may share an isolate's 128 MB.
    let buffer = new ArrayBuffer(partBytes);
    try {
      // A short read is not the end: the next may be an error.
      for (let done = false; !done; ) {
        const read = await within(partPatienceMs, () => reader.readAtLeast(partBytes, new Uint8Array(buffer)));
        done = read.done;
        if (!read.value) continue;
        buffer = read.value.buffer;
        if (read.value.length === 0) continue;
        bytes += read.value.length;
        if (bytes > limit) throw tooLarge("the file", limit);
        if (bytes < partBytes) {
          whole = read.value.slice();
        } else {
          upload ??= await this.bucket.createMultipartUpload(key);
          parts.push(await upload.uploadPart(parts.length + 1, read.value));
        }
      }
      await (upload ? upload.complete(parts) : this.bucket.put(key, whole ?? ""));
      return bytes;
    } catch (error) {
      await Promise.allSettled([reader.cancel(), upload?.abort()]);
      throw error;
    }
  }

  get(name: string): Promise<R2ObjectBody | null> {
    return this.bucket.get(this.#key(name));
  }

  /** Copies a file of another owner's, and reports whether it was there. */
  async copy(owner: string, name: string): Promise<boolean> {
    const object = await new Store(this.bucket, owner).get(name);
    if (object) await this.put(name, object.body);
    return object !== null;
  }

  /** Deletes the files whose names begin with `prefix`. */
  async clear(prefix = "", except?: string): Promise<void> {
    for (let cursor: string | undefined, more = true; more; ) {
      const page = await this.bucket.list({ prefix: this.#key(prefix), cursor });
      const keys = page.objects.map(({ key }) => key).filter((key) => !except || key !== this.#key(except));
      if (keys.length > 0) await this.bucket.delete(keys);
      more = page.truncated;
      cursor = page.truncated ? page.cursor : undefined;
    }
  }

  #key(name: string): string {
    return `${this.owner}/${name}`;
  }
}
