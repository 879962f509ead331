import { invalid, Refusal } from "../api/refusal.ts";
import type { Choices, RunInfo } from "../api/runs.ts";
import type { App, Offer, RunConfig } from "./app.ts";

/** What a caller may choose. Only the API token's holder can be offered settings. */
export function offerTo<Env>(app: App<Env>, env: Env, hasApiToken: boolean): Required<Offer> {
  const { harnesses = {}, settings = false } = app.offer?.(env) ?? {};
  return { harnesses, settings: settings && hasApiToken };
}

/** Refuses what was not offered, and adds the model that goes with a harness. */
export function admitChoices({ harnesses, settings }: Required<Offer>, choices: Choices): Choices {
  if (!settings) checkOnlyListedHarness(harnesses, choices);
  const { harness, model } = choices;
  if (harness === undefined || model) return choices;
  if (!Object.hasOwn(harnesses, harness))
    throw invalid(`choices.model: is required, since the application has none for ${harness}`);
  return { ...choices, model: harnesses[harness] };
}

function checkOnlyListedHarness(harnesses: Record<string, string>, { harness, ...settings }: Choices): void {
  if (harness !== undefined && !Object.hasOwn(harnesses, harness)) {
    const offered = Object.keys(harnesses).join(", ") || "none";
    throw new Refusal(403, "choice_forbidden", `choices.harness: the application offers ${offered}`);
  }
  const [setting] = Object.keys(settings);
  if (setting) throw new Refusal(403, "choice_forbidden", `choices.${setting}: the application decides this`);
}

/** A run's configuration: the app's, with the caller's choices applied. */
export async function configureRun<Env>(app: App<Env>, env: Env, info: RunInfo): Promise<RunConfig<Env>> {
  const config = typeof app.run === "function" ? await app.run(info, env) : app.run;
  return withChoices(config, info.choices);
}

function withChoices<Env>(config: RunConfig<Env>, choices: Choices = {}): RunConfig<Env> {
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
