// A client that does what the docs ask of one: it repeats what was interrupted, and rejoins from its cursor.
import assert from "node:assert/strict";
import { once } from "node:events";
import { apiToken, eventually, type Json, type Run, runPath, sseFrames } from "../rig.ts";

export interface Answer {
  status: number;
  body: Json;
}

const authorization = { Authorization: `Bearer ${apiToken}` };
const timeoutMs = 240_000;

/** Sends a request once. There is no answer if the connection was cut or the Durable Object was away. */
export async function send(origin: string, method: string, path: string, body?: object): Promise<Answer | undefined> {
  const signal = AbortSignal.timeout(timeoutMs);
  try {
    const response = await fetch(origin + path, { method, headers: authorization, body: JSON.stringify(body), signal });
    const answer: Answer = { status: response.status, body: await response.json() };
    return answer.body.code === "interrupted" ? undefined : answer;
  } catch {
    assert.ok(!signal.aborted, `${method} ${path} hangs`);
    return undefined;
  }
}

export async function insist(origin: string, method: string, path: string, body?: object): Promise<Answer> {
  let answer: Answer | undefined;
  await eventually(`${method} ${path} is answered`, async () => {
    answer = await send(origin, method, path, body);
    return answer;
  });
  return answer as Answer;
}

type Take = (frame: Json) => void;
type Connect = (url: string, take: Take, signal: AbortSignal) => Promise<void>;

export const bySse: Connect = async (url, take, signal) => {
  const response = await fetch(url, { headers: { ...authorization, Accept: "text/event-stream" }, signal });
  for await (const frame of sseFrames(response)) take(frame);
};

export const byWebSocket: Connect = async (url, take, signal) => {
  const socket = new WebSocket(url.replace("http", "ws"), ["berth", `bearer.${apiToken}`]);
  socket.onmessage = ({ data }) => take(JSON.parse(data));
  try {
    await once(socket, "close", { signal });
  } finally {
    socket.onmessage = null;
    socket.close();
  }
};

/** Returns every frame that a viewer was sent, over however many connections it took. */
export async function watch(origin: string, run: Run, connect: Connect, onFrame: Take = () => {}): Promise<Json[]> {
  const frames: Json[] = [];
  const signal = AbortSignal.timeout(timeoutMs);
  const take = (frame: Json) => {
    frames.push(frame);
    onFrame(frame);
  };
  await eventually(`a viewer has the end of ${run.runId}`, async () => {
    const url = `${origin}${runPath(run, "/stream")}&lastSeq=${frames.at(-1)?.seq ?? -1}`;
    await connect(url, take, signal).catch(() => {}); // the cursor is intact
    return frames.at(-1)?.type === "status";
  });
  return frames;
}
