import * as z from "zod";

export const errorBody = z
  .looseObject({ error: z.string(), code: z.string() })
  .describe("What is wrong, and a stable code. Some codes come with more fields.");
export type ErrorBody = z.output<typeof errorBody>;

/** An error for the caller. The app's `run` function and `authorize` hook may throw one too. */
export class Refusal extends Error {
  readonly status: number;
  readonly code: string;
  /** More fields for the response's body. */
  readonly details: object;

  constructor(status: number, code: string, message: string, details: object = {}) {
    super(message);
    this.status = status;
    this.code = code;
    this.details = details;
  }
}

export function invalid(message: string): Refusal {
  return new Refusal(400, "invalid_request", message);
}

export function tooLarge(what: string, limit: number): Refusal {
  return new Refusal(413, "body_too_large", `${what} is longer than the limit of ${limit} bytes`);
}

/** Only a Refusal's message reaches the caller. Any other error may quote the app's data, and goes to the log. */
export function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  console.error(error);
  return new Refusal(500, "internal", "the Worker failed; its log has the cause");
}
