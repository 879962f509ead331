import { asRefusal, type ErrorBody, Refusal } from "../api/refusal.ts";
import { messageOf } from "../support/errors.ts";

export function errorResponse(error: unknown): Response {
  const { status, code, message, details } = asRefusal(error);
  const headers: HeadersInit = status === 401 ? { "WWW-Authenticate": "Bearer" } : {};
  return Response.json({ ...details, error: message, code } satisfies ErrorBody, { status, headers });
}

/** Reads an error response of berthd's. A body that breaks off has no code to report, and becomes a 502. */
export async function refusalFrom(response: Response): Promise<Refusal> {
  let body: { error?: string; code?: string } | undefined;
  try {
    body = await response.json();
  } catch (error) {
    if (!(error instanceof SyntaxError))
      return new Refusal(502, "berthd_unreachable", `the answer broke off: ${messageOf(error)}`);
  }
  return new Refusal(response.status, body?.code ?? "internal", body?.error ?? `HTTP ${response.status}`);
}

/** Returns the body of a successful response, and throws for any other. */
export async function bodyFrom(response: Response): Promise<ReadableStream> {
  if (!response.ok || !response.body) throw await refusalFrom(response);
  return response.body;
}
