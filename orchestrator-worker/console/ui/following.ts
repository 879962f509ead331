import { useSignal } from "@preact/signals";
import type { RefObject } from "preact";
import { useLayoutEffect, useMemo } from "preact/hooks";

/** Scrolling down to within this many pixels of the end counts as reaching it. */
const nearEnd = 40;
/** Scrolling that begins this soon after a wheel, a touch or a key is the reader's. */
const gestureMs = 1000;

type ElementRef = RefObject<HTMLElement | null>;

/** Keeps the end of `content` in view as it grows, until the reader scrolls up, and again once they are back. */
export function useFollowing(scroller: ElementRef, content: ElementRef) {
  const following = useSignal(true);
  const controls = useMemo(
    () => ({
      follow(): void {
        following.value = true;
        scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
      },
      /** For a row that the reader opens, which must not be pushed out of sight. */
      release(): void {
        following.value = false;
      },
    }),
    [],
  );

  useLayoutEffect(() => {
    const view = scroller.current;
    if (!view || !content.current) return;
    const toEnd = () => view.scrollHeight - view.scrollTop - view.clientHeight;
    let top = 0;
    let gestureAt = -Infinity;
    // The virtual list also scrolls, to make up for rows that are not the height it guessed. That follows a resize.
    let settling = 0;
    const settled = () => {
      settling -= 1;
    };
    const resizes = new ResizeObserver(() => {
      settling += 1;
      requestAnimationFrame(() => requestAnimationFrame(settled));
      if (following.value || toEnd() <= 1) controls.follow();
      top = view.scrollTop;
    });
    resizes.observe(view);
    resizes.observe(content.current);
    for (const gesture of ["wheel", "touchmove", "pointerdown", "keydown"]) {
      const note = () => {
        gestureAt = performance.now();
      };
      view.addEventListener(gesture, note, { passive: true });
    }
    view.addEventListener("scroll", () => {
      const byReader = settling === 0 || performance.now() - gestureAt < gestureMs;
      if (byReader && view.scrollTop < top && toEnd() > 1) controls.release();
      else if (following.value ? !byReader : view.scrollTop > top && toEnd() < nearEnd) controls.follow();
      top = view.scrollTop;
    });
    return () => resizes.disconnect();
  }, []);
  return { following, ...controls };
}
