// The default entry, and at /baseline a log that takes one storage transaction for each event.
import worker, { BerthLease as DefaultLease } from "../../src/main.ts";
import { upgrade } from "../../src/sockets.ts";

type Env = Parameters<typeof worker.fetch>[1];

export class BerthLease extends DefaultLease {
  override async fetch(request: Request): Promise<Response> {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname !== "/baseline") return super.fetch(request);
    const { 0: client, 1: socket } = new WebSocketPair();
    socket.accept();
    void this.#storeEach(socket, Number(searchParams.get("count")));
    return upgrade(request, client);
  }

  async #storeEach(socket: WebSocket, count: number): Promise<void> {
    const messageId = crypto.randomUUID();
    for (let seq = 0; seq < count; seq++) {
      const chunk = { type: "TEXT_MESSAGE_CONTENT", messageId, delta: "x".repeat(32), timestamp: Date.now() };
      await this.ctx.storage.transaction(async (transaction) => {
        await transaction.put(`event ${messageId} ${seq}`, chunk);
        await transaction.put("record", { lastSeq: seq, updatedAt: Date.now() });
      });
      socket.send(JSON.stringify({ seq, chunk }));
    }
    socket.close(1000);
  }
}

export default {
  async fetch(request: Request, env: Env): Promise<Response> {
    if (new URL(request.url).pathname !== "/baseline") return worker.fetch(request, env);
    return env.BERTH_LEASES.getByName("baseline").fetch(request);
  },
};
