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

interface Persistence {
  attempts: number;
  /** The first pause. The next is twice as long, then three times. */
  pauseMs: number;
  /** Asked before and after each pause. */
  worthRepeating(error: unknown): boolean;
}

/** Repeats `work` until it succeeds, or throws its last error. */
export async function persist<T>(
  { attempts, pauseMs, worthRepeating }: Persistence,
  work: () => Promise<T>,
): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (attempt === attempts || !worthRepeating(error)) throw error;
      await pause(pauseMs * attempt);
      if (!worthRepeating(error)) throw error;
    }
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
