import { effect, type Signal, signal } from "@preact/signals";

/** A value of another version is never read. */
const prefix = "berth.v1.";

/** A signal that outlives the page. Where the browser refuses to store, it lasts as long as the page does. */
export function stored<Value>(area: "localStorage" | "sessionStorage", name: string, fallback: Value): Signal<Value> {
  const key = prefix + name;
  const read = (): Value => attempt(() => JSON.parse(window[area].getItem(key) ?? "null")) ?? fallback;
  const kept = signal(read());
  effect(() => {
    const text = JSON.stringify(kept.value);
    attempt(() => (kept.value === fallback ? window[area].removeItem(key) : window[area].setItem(key, text)));
  });
  addEventListener("storage", (event) => {
    if (event.key === key) kept.value = read();
  });
  return kept;
}

function attempt<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
