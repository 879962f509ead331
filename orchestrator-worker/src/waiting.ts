/** Waits for `ms`, or less if one of the promises settles, and reports whether one did. */
export function pause(ms: number, ...until: Promise<unknown>[]): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  const timer = setTimeout(() => resolve(false), ms);
  const settled = () => {
    clearTimeout(timer);
    resolve(true);
  };
  for (const other of until) other.then(settled, settled);
  return promise;
}

/** Fails if `work` takes longer than `ms`, whether or not it heeds its signal. */
export async function within<T>(ms: number, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const late = Promise.withResolvers<never>();
  const timer = setTimeout(() => {
    late.reject(new Error(`no answer in ${ms / 1000} s`));
    controller.abort();
  }, ms);
  try {
    return await Promise.race([work(controller.signal), late.promise]);
  } finally {
    clearTimeout(timer);
  }
}

/** Wakes all who wait on it. A waiter that times out leaves nothing behind. */
export class Bell {
  readonly #waiters = new Set<() => void>();

  async wait(ms: number): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#waiters.add(resolve);
    await pause(ms, promise);
    this.#waiters.delete(resolve);
  }

  ring(): void {
    for (const wake of this.#waiters) wake();
  }
}
