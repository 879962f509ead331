import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";

/** A WebSocket cannot be told to wait, so a shell that is this far ahead of the screen is hung up. */
const maxBacklogBytes = 32 * 1024 * 1024;
/** Cloudflare closes an idle WebSocket, and a page cannot ping. It repeats its size, which the shell does not notice. */
const keepOpenMs = 30_000;

/** Joins a screen in `element` to berthd's terminal, until `signal` is aborted. */
export function attachTerminal(
  element: HTMLElement,
  connect: (cols: number, rows: number) => WebSocket,
  onEnd: (why: string) => void,
  signal: AbortSignal,
): void {
  const { fontFamily, color, backgroundColor } = getComputedStyle(element);
  const theme = { foreground: color, background: backgroundColor };
  const terminal = new Terminal({ fontFamily, fontSize: 13, theme, scrollback: 5000, minimumContrastRatio: 4.5 });
  const fit = new FitAddon();
  const resizes = new ResizeObserver(() => element.clientWidth > 0 && fit.fit());
  signal.addEventListener("abort", () => {
    resizes.disconnect();
    terminal.dispose();
  });
  terminal.loadAddon(fit);
  terminal.open(element);
  // Tab completes, so without this the keyboard could never leave.
  terminal.attachCustomKeyEventHandler(({ key, shiftKey }) => !(key === "Tab" && shiftKey));
  fit.fit();
  resizes.observe(element);
  terminal.focus();

  const socket = connect(terminal.cols, terminal.rows);
  signal.addEventListener("abort", () => socket.close());
  socket.binaryType = "arraybuffer";
  // What is typed while the socket opens waits for it.
  const opened = new Promise((resolve) => socket.addEventListener("open", resolve));
  const send = (data: string | Uint8Array<ArrayBuffer>) =>
    void opened.then(() => socket.readyState === WebSocket.OPEN && socket.send(data));
  const encoder = new TextEncoder();
  terminal.onData((text) => send(encoder.encode(text)));
  terminal.onBinary((bytes) => send(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0))));
  const sendSize = () => send(JSON.stringify({ type: "resize", cols: terminal.cols, rows: terminal.rows }));
  terminal.onResize(sendSize);
  const keepingOpen = setInterval(sendSize, keepOpenMs);
  signal.addEventListener("abort", () => clearInterval(keepingOpen));

  let backlog = 0;
  socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
    if (typeof data === "string") return onEnd(`the shell exited with code ${JSON.parse(data).exitCode}`);
    backlog += data.byteLength;
    if (backlog > maxBacklogBytes) {
      onEnd("the shell was closed, as it printed faster than can be shown");
      return socket.close();
    }
    terminal.write(new Uint8Array(data), () => {
      backlog -= data.byteLength;
    });
  };
  socket.onclose = ({ reason }) => onEnd(`the connection was lost${reason && `: ${reason}`}`);
}
