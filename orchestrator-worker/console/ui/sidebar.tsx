import { effect } from "@preact/signals";
import { LogOut, Monitor, Moon, Plus, Sun, X } from "lucide-preact";
import { useRef } from "preact/hooks";
import { forget, type RecentThread, recent } from "../state/recent.ts";
import { go, linkTo } from "../state/route.ts";
import { type Session, signOut } from "../state/session.ts";
import { stored } from "../state/stored.ts";
import { Button } from "./actions.tsx";
import { formatAge } from "./format.ts";
import { Logo, now } from "./parts.tsx";

const themes = {
  system: { icon: Monitor, next: "light" },
  light: { icon: Sun, next: "dark" },
  dark: { icon: Moon, next: "system" },
} as const;

const theme = stored<keyof typeof themes>("localStorage", "theme", "system");

effect(() => {
  document.documentElement.dataset.theme = theme.value;
});

/** A column on a wide screen, and on a narrow one a popover, which the browser opens and dismisses. */
export function Sidebar({ session, current }: { session: Session; current: string }) {
  const sidebar = useRef<HTMLElement>(null);
  const own = session.access.threadId;
  const threads = recent.value.filter(({ threadId }) => !own || threadId === own);
  const hide = () => sidebar.current?.togglePopover(false);
  const startNew = () => {
    hide();
    go();
  };
  const nextTheme = () => {
    theme.value = themes[theme.value].next;
  };
  return (
    <nav ref={sidebar} id="sidebar" class="sidebar" popover="auto" aria-label="Threads">
      <p class="brand">
        <Logo /> Berth
      </p>
      {!own && (
        <Button icon={Plus} onClick={startNew}>
          New thread
        </Button>
      )}
      <h2>{own ? "Your thread" : "Recent"}</h2>
      <ul>
        {threads.map((thread) => (
          <li key={thread.threadId}>
            <a
              href={linkTo(thread.threadId)}
              aria-current={thread.threadId === current ? "page" : undefined}
              onClick={hide}
            >
              <span class="clip">{thread.title || thread.threadId}</span>
              <Age thread={thread} />
            </a>
            {thread.threadId !== current && (
              <Button icon={X} label="Remove from this list" onClick={() => forget(thread.threadId)} />
            )}
          </li>
        ))}
        {threads.length === 0 && <li class="quiet none">Threads that you open in this browser are listed here.</li>}
      </ul>
      <footer>
        <Button class="plain" icon={LogOut} onClick={signOut}>
          Sign out
        </Button>
        <Button icon={themes[theme.value].icon} label={`Theme: ${theme.value}`} onClick={nextTheme} />
      </footer>
    </nav>
  );
}

function Age({ thread }: { thread: RecentThread }) {
  return <small>{formatAge(now.value - thread.usedAt)}</small>;
}
