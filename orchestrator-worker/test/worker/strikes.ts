// The strikes that wait for each Durable Object. They are kept outside it, so neither a reset nor a deletion loses them.
import type { Moment, Strike } from "./controls.ts";

const outageMs = 5000;

interface Plan {
  waiting: Strike[];
  landed: Strike[];
  /** The Worker's, to which the sidecar reports a cut. */
  port: number;
  outageEnds: number;
}

const plans = new Map<string, Plan>();

/** Cuts that the sidecar has been asked for. Each lands only if its connection carries enough bytes. */
const tickets: (() => void)[] = [];

/** Replaces a Durable Object's strikes, ends its outage, and returns those that had landed. */
export function arm(id: DurableObjectId, waiting: Strike[], port: number): Strike[] {
  const landed = plans.get(id.toString())?.landed ?? [];
  plans.set(id.toString(), { waiting, landed: [], port, outageEnds: 0 });
  return landed;
}

export function landedOn(id: DurableObjectId): Strike[] {
  return plans.get(id.toString())?.landed ?? [];
}

function take(plan: Plan | undefined, moment: Moment, cut: boolean): Strike | undefined {
  const index = plan?.waiting.findIndex(({ at, blow }) => at === moment && (blow === "cut") === cut) ?? -1;
  return index < 0 ? undefined : plan?.waiting.splice(index, 1)[0];
}

/** What must happen to the Durable Object at this moment. */
export function takeBlow(id: DurableObjectId, moment: Moment): Strike["blow"] | undefined {
  const plan = plans.get(id.toString());
  const strike = take(plan, moment, false);
  if (!plan || !strike) return undefined;
  plan.landed.push(strike);
  if (strike.blow === "outage") plan.outageEnds = Date.now() + outageMs;
  return strike.blow;
}

/** Asks the sidecar to cut the request that is about to be sent, if a cut waits for it. */
export function cutHeaders(id: DurableObjectId, moment: Moment): [string, string][] {
  const plan = plans.get(id.toString());
  const strike = take(plan, moment, true);
  if (!plan || strike?.blow !== "cut") return [];
  const ticket = tickets.push(() => plan.landed.push(strike)) - 1;
  return [["Rig-Fault", JSON.stringify({ ...strike.cut, port: plan.port, ticket })]];
}

export function cutLanded(ticket: number): void {
  tickets[ticket]?.();
}

/** A stub on which fetch and every call fail. */
const outOfService = new Proxy({}, { get: () => () => Promise.reject(new Error("out of service")) });

/** The gateway's way to the Durable Objects. It does not so much as wake one that has an outage. */
export function withOutages<Leases extends DurableObjectNamespace>(leases: Leases): Leases {
  const getByName = (name: string) =>
    Date.now() < (plans.get(leases.idFromName(name).toString())?.outageEnds ?? 0)
      ? outOfService
      : leases.getByName(name);
  return { getByName, get: leases.get.bind(leases), idFromString: leases.idFromString.bind(leases) } as Leases;
}
