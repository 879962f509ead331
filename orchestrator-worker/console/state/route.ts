import { signal } from "@preact/signals";

/** The thread on screen. A new one has its id already, but is not in the address until its first run. */
export interface Route {
  threadId: string;
  isNew: boolean;
}

function read(): Route {
  const threadId = new URLSearchParams(location.hash.slice(1)).get("thread");
  return threadId ? { threadId, isNew: false } : { threadId: crypto.randomUUID(), isNew: true };
}

export const route = signal(read());

addEventListener("hashchange", () => {
  route.value = read();
});

/** A link names the thread and nothing else. Whoever opens it needs a token of their own. */
export function linkTo(threadId: string): string {
  return `${location.origin}${location.pathname}#${new URLSearchParams({ thread: threadId })}`;
}

/** Shows a thread, or with no id a new one. */
export function go(threadId?: string): void {
  const address = threadId ? linkTo(threadId) : location.origin + location.pathname;
  if (address !== location.href) history.pushState(null, "", address);
  route.value = read();
}
