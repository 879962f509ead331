// Loaded into Gemini CLI before it starts. The CLI ends an MCP call after ten minutes, progress or
// not, and has no setting for that on a server that came over ACP. This lengthens that one timer.
const { nodeOptions, callTimeoutMs } = JSON.parse(process.env.BERTH_GEMINI);
process.env.NODE_OPTIONS = nodeOptions;

const defaultTimeoutMs = 600_000;
globalThis.setTimeout = new Proxy(setTimeout, {
  apply(schedule, _, [callback, delay, ...rest]) {
    const endsCall = delay === defaultTimeoutMs && callback.name === "timeoutHandler";
    return schedule(callback, endsCall ? callTimeoutMs : delay, ...rest);
  },
});
