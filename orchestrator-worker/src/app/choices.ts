import type { Choices } from "../api/leases.ts";
import { invalid, Refusal } from "../api/refusal.ts";
import type { App, Offer, RunConfig } from "./app.ts";

/** What a caller may choose. Only the API token's holder can be offered settings. */
export function offerTo<Env>(app: App<Env>, env: Env, hasApiToken: boolean): Required<Offer> {
  const { harnesses = {}, settings = false } = app.offer?.(env) ?? {};
  return { harnesses, settings: settings && hasApiToken };
}

/** Refuses what was not offered, and adds the model that goes with a harness. */
export function admitChoices({ harnesses, settings }: Required<Offer>, choices: Choices): Choices {
  const { harness, ...rest } = choices;
  const listed = harness !== undefined && Object.hasOwn(harnesses, harness);
  const forbidden = settings ? undefined : harness === undefined || listed ? Object.keys(rest)[0] : "harness";
  if (forbidden) {
    const offered = Object.keys(harnesses).join(", ") || "none";
    const why = forbidden === "harness" ? `the application offers ${offered}` : "the application decides this";
    throw new Refusal(403, "choice_forbidden", `choices.${forbidden}: ${why}`);
  }
  if (harness === undefined || choices.model) return choices;
  if (!listed) throw invalid(`choices.model: is required, since the application has none for ${harness}`);
  return { ...choices, model: harnesses[harness] };
}

export function withChoices<Env>(config: RunConfig<Env>, choices: Choices = {}): RunConfig<Env> {
  const { systemPrompts = [], env, setup, instructions, policy, ...replacing } = choices;
  const { workspace = {} } = config;
  return {
    ...config,
    ...replacing,
    policy: policy ?? config.policy,
    systemPrompts: [...(config.systemPrompts ?? []), ...systemPrompts],
    env: { ...config.env, ...env },
    workspace: { ...workspace, setup: setup ?? workspace.setup, instructions: instructions ?? workspace.instructions },
  };
}
