import type * as z from "zod";
import { limits } from "../api/limits.ts";
import { invalid, Refusal } from "../api/refusal.ts";

const readBufferBytes = 256 * 1024;

export function byteLength(text: string): number {
  return new TextEncoder().encode(text).length;
}

export function tooLarge(what: string, limit: number): Refusal {
  return new Refusal(413, "body_too_large", `${what} is longer than the limit of ${limit} bytes`);
}

async function readWhole(request: Request, limit: number, what: string): Promise<Blob> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of request.body ?? []) {
    bytes += chunk.length;
    if (bytes > limit) throw tooLarge(what, limit);
    chunks.push(chunk);
  }
  return new Blob(chunks);
}

/**
 * workerd ends a chunked request properly even when its source broke off, so berthd would take half a
 * file for all of it. A body of unknown length is therefore read whole first.
 */
export async function withKnownLength(request: Request): Promise<Request> {
  if (!request.body || request.headers.has("Content-Length")) return request;
  const body = await readWhole(request, limits.body, "an upload without Content-Length");
  return new Request(request.url, { method: request.method, body });
}

/** Reads a JSON body. An empty one counts as `{}`. */
export async function readJson(request: Request, limit: number): Promise<unknown> {
  const text = await (await readWhole(request, limit, "the body")).text();
  if (text.length > limits.values && countValues(text) > limits.values)
    throw new Refusal(413, "body_too_large", `the body holds more than the limit of ${limits.values} values`);
  try {
    return JSON.parse(text || "{}");
  } catch {
    throw new Refusal(400, "invalid_json", "the body is not JSON");
  }
}

/** Counts without parsing: outside strings, each value but the first follows a comma or opens its list. */
function countValues(json: string): number {
  let count = 1;
  let quoted = false;
  let previous = "";
  for (let i = 0; i < json.length; i++) {
    const character = json.charAt(i);
    if (quoted) {
      if (character === "\\") i++;
      else quoted = character !== '"';
    } else if (character > " ") {
      const opensList = (previous === "[" && character !== "]") || (previous === "{" && character !== "}");
      if (opensList || character === ",") count++;
      quoted = character === '"';
      previous = character;
    }
  }
  return count;
}

export function parse<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issues = result.error.issues.slice(0, 5);
  throw invalid(issues.map(({ path, message }) => `${path.join(".") || "body"}: ${message}`).join("; "));
}

/**
 * Yields the complete lines of each read, without the blank ones: so an empty list is a sign of life,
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
