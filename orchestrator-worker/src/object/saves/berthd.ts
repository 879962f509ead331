// What saving and waking share of berthd's thread routes.

import type { LeaseContainer } from "../../platform/container.ts";
import { retry } from "../../support/waiting.ts";

const attempts = 4;
const retryMs = 100;

export function threadPath(threadId: string, action: string, query: Record<string, string>): string {
  return `/threads/${encodeURIComponent(threadId)}/${action}?${new URLSearchParams(query)}`;
}

/** Repeats an exchange while the container runs, so that one dropped connection does not fail a save or a wake. */
export function retryExchange<Result>(
  container: LeaseContainer,
  exchange: () => Promise<Result>,
  abandoned?: AbortSignal,
): Promise<Result> {
  const worthRepeating = () => !abandoned?.aborted && container.running;
  return retry({ attempts, pauseMs: retryMs, worthRepeating }, exchange);
}
