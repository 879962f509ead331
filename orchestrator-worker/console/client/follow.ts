import { createParser } from "eventsource-parser";
import type { Frame, RunEvent } from "../../src/api/events.ts";
import { isTransient, type ThreadApi } from "./api.ts";

/** The Worker sends a keep-alive every 15 s, so a stream that is silent for this long is dead. */
const silenceMs = 40_000;
const firstRetryMs = 250;
const slowestRetryMs = 5000;

export interface Follower {
  /** Gets each event once and in order, a network read at a time. `lastSeq` is that of the last one. */
  onEvents(events: RunEvent[], lastSeq: number): void;
  onConnection(connected: boolean): void;
}

/**
 * Reads a run from its first event to its last. However a stream ends before the status frame, the next one begins
 * at the cursor. It resolves at the run's end or on `signal`, and rejects only if the Worker refuses the request.
 */
export async function follow(api: ThreadApi, runId: string, follower: Follower, signal: AbortSignal): Promise<void> {
  let lastSeq = -1;
  let retryMs = firstRetryMs;
  while (!signal.aborted) {
    for await (const frames of readFrames(api, runId, lastSeq, signal)) {
      follower.onConnection(true);
      retryMs = firstRetryMs;
      const events = frames.filter((frame) => "seq" in frame);
      lastSeq = events.at(-1)?.seq ?? lastSeq;
      const chunks = events.map(({ chunk }) => chunk);
      if (chunks.length > 0) follower.onEvents(chunks, lastSeq);
      if (frames.some((frame) => "record" in frame)) return;
    }
    if (signal.aborted) return;
    follower.onConnection(false);
    await pause(retryMs * (0.5 + Math.random()), signal);
    retryMs = Math.min(retryMs * 2, slowestRetryMs);
  }
}

/** Yields the whole frames of each read, until the stream ends or breaks. Half a frame is never seen. */
async function* readFrames(api: ThreadApi, runId: string, lastSeq: number, signal: AbortSignal) {
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  const frames: Frame[] = [];
  const parser = createParser({ onEvent: ({ data }) => frames.push(JSON.parse(data)) });
  const decoder = new TextDecoder();
  let watchdog = setTimeout(hangUp, silenceMs);
  try {
    const { body } = await api.stream(runId, lastSeq, AbortSignal.any([signal, connection.signal]));
    if (!body) return;
    const reader = body.getReader();
    for (;;) {
      const { done, value } = await reader.read();
      if (done) return;
      clearTimeout(watchdog);
      watchdog = setTimeout(hangUp, silenceMs);
      parser.feed(decoder.decode(value, { stream: true }));
      yield frames.splice(0);
    }
  } catch (error) {
    if (!isTransient(error)) throw error;
  } finally {
    clearTimeout(watchdog);
    hangUp();
  }
}

/** Waits, but no longer than until the network is back, the tab is shown or hidden, or `signal` is aborted. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const listening = new AbortController();
    const end = () => {
      clearTimeout(timer);
      listening.abort();
      resolve();
    };
    const timer = setTimeout(end, ms);
    addEventListener("online", end, { signal: listening.signal });
    document.addEventListener("visibilitychange", end, { signal: listening.signal });
    signal.addEventListener("abort", end, { signal: listening.signal });
  });
}
