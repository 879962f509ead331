import { useSignal } from "@preact/signals";
import { ArrowDown } from "lucide-preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { Virtualizer } from "virtua";
import type { LiveRun, LiveThread } from "../client/live-thread.ts";
import type { Piece } from "../client/pieces.ts";
import type { Entry } from "../client/transcript.ts";
import { Button, Spinner } from "./actions.tsx";
import { openQuestions } from "./approvals.tsx";
import { EntryView } from "./entries.tsx";
import { plural } from "./format.ts";
import { Markdown } from "./markdown.tsx";

/** Within this many pixels of the end, the view follows new output. */
const nearEnd = 40;

/** An entry, or one piece of a message. */
interface Row {
  key: string;
  entry: Entry;
  piece?: Piece;
}

function rowsOf(runs: LiveRun[]): Row[] {
  const rows: Row[] = [];
  for (const { transcript } of runs) {
    for (const entry of transcript.entries) {
      if (entry.kind !== "text") rows.push({ key: entry.key, entry });
      else for (const [n, piece] of entry.pieces.entries()) rows.push({ key: `${n} ${entry.key}`, entry, piece });
    }
  }
  return rows;
}

/** Only the rows near the viewport are in the document, so a long thread costs no more to draw than a short one. */
export function Conversation({ live }: { live: LiveThread }) {
  const runs = live.runs.value;
  const rows = useMemo(() => rowsOf(runs), [runs]);
  /** The rows that the reader has opened or closed, by key. It is kept here, as a row out of sight is gone. */
  const toggled = useMemo(() => new Map<string, boolean>(), []);
  const { scroller, content, following, follow, release } = useFollowing();

  const first = useRef<string | undefined>(undefined);
  const grewAtTop = first.current !== undefined && first.current !== rows[0]?.key;
  useLayoutEffect(() => {
    first.current = rows[0]?.key;
  });
  const active = live.active.value;
  useLayoutEffect(() => {
    if (active) follow();
  }, [active]);

  return (
    <div class="conversation">
      {live.loading.value > 0 && (
        <p class="pill top">
          <Spinner /> Loading {plural(live.loading.value, rows.length > 0 ? "earlier run" : "run")}
        </p>
      )}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <section ref={scroller} class="scroller" tabIndex={0} aria-label="Messages">
        <div ref={content} class="column">
          <Virtualizer data={rows} scrollRef={scroller} shift={grewAtTop} bufferSize={400} itemSize={48}>
            {({ key, entry, piece }) => (
              <div key={key} class={`row ${entry.nested ? "nested" : ""}`} data-kind={entry.kind}>
                {piece ? (
                  <Markdown text={piece.reopen + piece.text} />
                ) : (
                  <EntryView entry={entry} api={live.api} toggled={toggled} onToggle={release} />
                )}
              </div>
            )}
          </Virtualizer>
          <Activity live={live} />
        </div>
      </section>
      {!following.value && (
        <Button class="pill bottom" icon={ArrowDown} onClick={follow}>
          Latest
        </Button>
      )}
    </div>
  );
}

function Activity({ live }: { live: LiveThread }) {
  const doing =
    openQuestions(live).length > 0 ? "Waiting for you" : live.starting.value ? "Starting the container" : "Working";
  return (
    <p class="activity" role="status">
      {live.active.value && (
        <>
          <Spinner /> {doing}…
        </>
      )}
    </p>
  );
}

/** Keeps the end in view as it grows, until the reader scrolls up, and again once they are back. */
function useFollowing() {
  const scroller = useRef<HTMLElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const following = useSignal(true);
  const follow = () => {
    following.value = true;
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  };
  /** For a row that the reader opens, which must not be pushed out of sight. */
  const release = useMemo(
    () => () => {
      following.value = false;
    },
    [],
  );
  useLayoutEffect(() => {
    const view = scroller.current;
    if (!view || !content.current) return;
    const atEnd = () => view.scrollHeight - view.scrollTop - view.clientHeight < nearEnd;
    let before = { top: 0, height: 0 };
    const mark = () => {
      before = { top: view.scrollTop, height: view.scrollHeight };
    };
    const resizes = new ResizeObserver(() => {
      if (following.value || atEnd()) follow();
      mark();
    });
    resizes.observe(view);
    resizes.observe(content.current);
    view.onscroll = () => {
      // The position also falls when rows above turn out shorter than was guessed, but then so does the height.
      const rose = before.top - view.scrollTop > Math.max(before.height - view.scrollHeight, 0) + 1;
      if (atEnd()) following.value = true;
      else if (rose) following.value = false;
      mark();
    };
    return () => resizes.disconnect();
  }, []);
  return { scroller, content, following, follow, release };
}
