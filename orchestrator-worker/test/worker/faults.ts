// A stand-in container: the real one, behind failures that Docker cannot be made to show.
import type { Faults, Observed } from "./controls.ts";

/** The latest tool-exec token of each Durable Object, so that a test can play berthd. */
export const toolTokens = new Map<string, string>();

export function observe(state: DurableObjectState, change: (observed: Observed) => void = () => {}): Observed {
  const observed = state.storage.kv.get<Observed>("test observed") ?? {
    lives: 0,
    starts: [],
    destroys: 0,
    inactivityTimeouts: [],
  };
  change(observed);
  state.storage.kv.put("test observed", observed);
  return observed;
}

export function isOut(state: DurableObjectState): boolean {
  return Date.now() < (state.storage.kv.get<number>("test outage ends") ?? 0);
}

export async function reset(state: DurableObjectState): Promise<never> {
  await state.storage.sync();
  state.abort("reset by a test");
  return new Promise(() => {});
}

export function standIn(state: DurableObjectState, real: Container): Container {
  const faults = () => state.storage.kv.get<Faults>("test faults") ?? {};
  const change = (changed: Faults) => state.storage.kv.put("test faults", { ...faults(), ...changed });
  const spend = (fault: "failedDestroys" | "failedRestores" | "failedSnapshots" | "brokenExports") => {
    const left = faults()[fault] ?? 0;
    if (left > 0) change({ [fault]: left - 1 });
    return left > 0;
  };
  const resetAt = (moment: Faults["resetAt"]) => {
    if (faults().resetAt !== moment) return undefined;
    change({ resetAt: undefined });
    return reset(state);
  };
  let neverStarted: Promise<void> | undefined;

  async function fetch(port: number, url: string, init: RequestInit): Promise<Response> {
    const { pathname, searchParams } = new URL(url);
    const { slowStart, unreachable, ignoreCancel, afterEachEvent, outageAfter } = faults();
    if (outageAfter !== undefined && searchParams.get("lastSeq") === String(outageAfter)) {
      change({ outageAfter: undefined });
      state.storage.kv.put("test outage ends", Date.now() + 30_000);
      await reset(state);
    }
    if (unreachable || isOut(state)) throw new Error("the network is down");
    if ((slowStart && pathname === "/health") || (ignoreCancel && pathname.endsWith("/cancel")))
      return new Promise(() => {});
    if (pathname === "/run") toolTokens.set(state.id.toString(), JSON.parse(init.body as string).toolExecToken);
    if (pathname === "/run") await resetAt("before-post");
    const move = (["export", "import", "adopt"] as const).find((action) => pathname.endsWith(`/${action}`));
    if (move) await resetAt(`before-${move}`);
    const response = await real.getTcpPort(port).fetch(url, init);
    if (move) await resetAt(`after-${move}`);
    if (move === "export" && spend("brokenExports")) return brokenOff(response);
    if (pathname === "/run") await resetAt("after-post");
    const streamsEvents = response.ok && (pathname === "/run" || pathname.endsWith("/events"));
    return streamsEvents && afterEachEvent ? oneEvent(state, response, afterEachEvent) : response;
  }

  const overrides = {
    start(options: ContainerStartupOptions) {
      const fromSnapshot = options.containerSnapshot !== undefined;
      observe(state, ({ starts }) =>
        starts.push({ instance: options.instance, token: options.env?.BERTH_TOKEN, fromSnapshot }),
      );
      neverStarted = resetAt("before-start");
      if (fromSnapshot && spend("failedRestores"))
        neverStarted = Promise.reject(new Error("the snapshot is not available yet"));
      if (neverStarted) return;
      real.start(options);
      void resetAt("after-start");
    },
    get images() {
      return faults().newImage ? { ...real.images, default: real.images.other } : real.images;
    },
    snapshotContainer: (options: ContainerSnapshotOptions) =>
      spend("failedSnapshots") ? Promise.reject(new Error("the platform is busy")) : real.snapshotContainer(options),
    monitor: () => neverStarted ?? real.monitor(),
    async destroy() {
      observe(state, (observed) => observed.destroys++);
      await resetAt("before-destroy");
      if (spend("failedDestroys")) throw new Error("the platform is busy");
      await real.destroy();
      await resetAt("after-destroy");
    },
    setInactivityTimeout(ms: number) {
      observe(state, ({ inactivityTimeouts }) => inactivityTimeouts.push(ms));
      return real.setInactivityTimeout(ms);
    },
    getTcpPort: (port: number) => ({ fetch: (url: string, init: RequestInit) => fetch(port, url, init) }),
  };
  return new Proxy(real, {
    get(target, name) {
      const value = Reflect.get(name in overrides ? overrides : target, name);
      return typeof value === "function" ? value.bind(target) : value;
    },
  });
}

function brokenOff(response: Response): Response {
  const { readable, writable } = new IdentityTransformStream();
  const writer = writable.getWriter();
  void response.bytes().then(async (bytes) => {
    await writer.write(bytes.slice(0, 100));
    await writer.abort(new Error("connection reset"));
  });
  return new Response(readable, response);
}

/** Passes on a stream's first event and the beginning of another, and then fails. */
function oneEvent(state: DurableObjectState, response: Response, how: Faults["afterEachEvent"]): Response {
  const { readable, writable } = new IdentityTransformStream();
  const writer = writable.getWriter();
  const cut = async () => {
    let text = "";
    for await (const piece of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
      text = (text + piece).trimStart();
      if (text.includes("\n")) break;
    }
    await writer.write(new TextEncoder().encode(`${text.split("\n")[0]}\n{"type":"RUN_FIN`));
    // This write completes once the reader has come back for more, having stored the event.
    await writer.write(new TextEncoder().encode("ISHED"));
    if (how === "reset") await reset(state);
    await (how === "close" ? writer.close() : writer.abort(new Error("connection reset")));
  };
  cut().catch(() => {}); // the reader hangs up after a final event
  return new Response(readable, response);
}
