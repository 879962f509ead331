import { limits } from "../api/limits.ts";
import { tooLarge } from "../api/refusal.ts";

const readBufferBytes = 256 * 1024;

/**
 * Yields the complete lines of each read, without the blank ones. An empty list is a keep-alive,
 * and a busy stream comes in large batches. A last line with no newline was cut off, and is dropped.
 */
export async function* readLines(body: ReadableStream): AsyncGenerator<string[]> {
  const reader = body.getReader({ mode: "byob" });
  const decoder = new TextDecoder();
  let buffer = new ArrayBuffer(readBufferBytes);
  let partial = "";
  try {
    for (;;) {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      if (done) return;
      buffer = value.buffer;
      const lines = decoder.decode(value, { stream: true }).split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      if (partial.length > limits.line) throw tooLarge("an event", limits.line);
      yield lines.filter((line) => line !== "");
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
