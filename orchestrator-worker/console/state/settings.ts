import type { TokenAccess } from "../../src/api/access.ts";
import type { Choices } from "../../src/api/runs.ts";

/** What the reader chose for a thread's runs. Empty text leaves the choice to the app. */
export interface Settings {
  harness: string;
  model: string;
  ask: "" | "commands" | "everything";
  systemPrompt: string;
  setup: string;
}

export const noSettings: Settings = { harness: "", model: "", ask: "", systemPrompt: "", setup: "" };

const policies: Record<Settings["ask"], Choices["policy"]> = {
  "": undefined,
  commands: { default: "ask", capabilities: { fileWrite: "allow" } },
  everything: { default: "ask" },
};

/** The part of the settings that the token may choose. Choices hold for one run, so each run is sent them. */
export function choicesOf({ harness, model, ask, systemPrompt, setup }: Settings, access: TokenAccess): Choices {
  if (!access.settings) return access.harnesses.some(({ name }) => name === harness) ? { harness } : {};
  return {
    harness: harness.trim() || undefined,
    model: model.trim() || undefined,
    policy: policies[ask],
    systemPrompts: systemPrompt.trim() ? [systemPrompt] : undefined,
    setup: setup.trim() ? setup.split("\n").filter((line) => line.trim()) : undefined,
  };
}
