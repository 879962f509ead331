import type { Settings } from "./settings.ts";
import { stored } from "./stored.ts";

const maxThreads = 50;

export interface RecentThread {
  threadId: string;
  title: string;
  /** When its latest run started. */
  usedAt: number;
  settings?: Settings;
}

const none: RecentThread[] = [];

/** The Worker has no list of threads, so this browser keeps its own, newest first. */
export const recent = stored("localStorage", "threads", none);

export function recall(threadId: string): RecentThread | undefined {
  return recent.value.find((thread) => thread.threadId === threadId);
}

export function remember(threadId: string, news: Partial<RecentThread>): void {
  const thread = { threadId, title: "", usedAt: Date.now(), ...recall(threadId), ...news };
  recent.value = [thread, ...without(threadId)].sort((a, b) => b.usedAt - a.usedAt).slice(0, maxThreads);
}

export function forget(threadId: string): void {
  recent.value = without(threadId);
}

export function forgetAll(): void {
  recent.value = none;
}

function without(threadId: string): RecentThread[] {
  return recent.value.filter((thread) => thread.threadId !== threadId);
}
