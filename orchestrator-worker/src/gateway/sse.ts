import { readLines } from "../http/bodies.ts";
import { eventFrame, isStatusFrame } from "../object/run/viewers.ts";
import { pause } from "../support/waiting.ts";

/** `frames` is what a WebSocket gets. `events` is AG-UI's form: bare events, and no status. */
export type SseForm = "frames" | "events";

type Open = (lastSeq: number) => Promise<Response>;

const reopenMs = 100;

/** Serves a run as server-sent events. A reset of the Durable Object does not show in them. */
export async function serveEvents(open: Open, lastSeq: number, form: SseForm): Promise<Response> {
  const first = await open(lastSeq);
  if (!first.ok) return first;
  const texts = render(first, open, lastSeq, form);
  const encoder = new TextEncoder();
  const body = new ReadableStream({
    async pull(controller) {
      const { done, value } = await texts.next();
      if (done) controller.close();
      else controller.enqueue(encoder.encode(value));
    },
    cancel: () => void texts.return(),
  });
  return new Response(body, {
    headers: { "Content-Type": "text/event-stream", "Cache-Control": "no-cache, no-transform" },
  });
}

async function* render(first: Response, open: Open, lastSeq: number, form: SseForm): AsyncGenerator<string, void> {
  const keepAlive = ":\n\n";
  yield keepAlive;
  for (let response = first; response.ok && response.body; response = await open(lastSeq)) {
    try {
      for await (const lines of readLines(response.body)) {
        const status = isStatusFrame(lines.at(-1) ?? "") ? lines.pop() : undefined;
        const events = lines.map(
          (line) => `id: ${++lastSeq}\ndata: ${form === "frames" ? eventFrame(lastSeq, line) : line}\n\n`,
        );
        if (status && form === "frames") events.push(`data: ${status}\n\n`);
        yield events.join("") || keepAlive;
        if (status) return;
      }
    } catch {
      // The cursor is intact, and the next stream begins at it.
    }
    await pause(reopenMs);
  }
  throw new Error("the run's log can no longer be read");
}
