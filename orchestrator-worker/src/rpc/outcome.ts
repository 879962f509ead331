import { asRefusal, Refusal } from "../api/refusal.ts";

/**
 * What a call of a Durable Object returns. A refusal travels as a value, since a thrown error would lose its class
 * and could not be told from a reset. So a call that throws was interrupted, and may be worth repeating.
 */
export type Outcome<Value> =
  { ok: true; value: Value } | { ok: false; status: number; code: string; message: string; detailsJson: string };

export async function outcomeOf<Value>(work: () => Value | Promise<Value>): Promise<Outcome<Value>> {
  try {
    return { ok: true, value: await work() };
  } catch (error) {
    const { status, code, message, details } = asRefusal(error);
    // The app's own details may hold what JSON can encode and RPC cannot, such as an instance of a class.
    return { ok: false, status, code, message, detailsJson: JSON.stringify({ ...details }) };
  }
}

/** Returns the call's value, or throws its refusal. */
export function unwrap<Value>(outcome: Outcome<Value>): Value {
  if (outcome.ok) return outcome.value;
  throw new Refusal(outcome.status, outcome.code, outcome.message, JSON.parse(outcome.detailsJson));
}
