import { messageOf } from "../../support/errors.ts";
import { pause } from "../../support/waiting.ts";

const heartbeatMs = 400;
const newline = 10;
const readBufferBytes = 64 * 1024;

/**
 * Copies a command's lines, and adds heartbeats while it is silent: workerd learns that a client has left
 * only by writing to it, and berthd's heartbeats are 15 s apart. If berthd is lost, the last line is an error.
 */
export async function relayExec(from: ReadableStream, to: WritableStream): Promise<void> {
  const reader = from.getReader({ mode: "byob" });
  const writer = to.getWriter();
  const writeLine = (line: object) => writer.write(new TextEncoder().encode(`${JSON.stringify(line)}\n`));
  let buffer = new ArrayBuffer(readBufferBytes);
  let betweenLines = true;
  const beatUntil = async (read: Promise<unknown>) => {
    for (;;) {
      const arrived = await pause(heartbeatMs, read);
      if (arrived) return;
      if (betweenLines) await writeLine({ type: "heartbeat" });
    }
  };
  try {
    for (;;) {
      const read = reader.read(new Uint8Array(buffer));
      await beatUntil(read);
      const { done, value } = await read;
      if (done) break;
      betweenLines = value.at(-1) === newline;
      await writer.write(value);
      buffer = value.buffer;
    }
  } catch (error) {
    reader.cancel().catch(() => {});
    if (!betweenLines) return writer.abort(error);
    await writeLine({ type: "error", error: `the connection to the container was lost: ${messageOf(error)}` });
  }
  await writer.close();
}
