import { limits } from "../api/limits.ts";
import { Refusal, tooLarge } from "../api/refusal.ts";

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
 * workerd ends a chunked request properly even when its source broke off, so berthd would accept half a
 * file as complete. A body of unknown length is therefore read whole first.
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
      if (character === "\\") i += 1;
      else quoted = character !== '"';
    } else if (character > " ") {
      const opensList = (previous === "[" && character !== "]") || (previous === "{" && character !== "}");
      if (opensList || character === ",") count += 1;
      quoted = character === '"';
      previous = character;
    }
  }
  return count;
}
