/** An error for the caller. The app's resolver and `authorize` hook may throw one too. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    readonly details: object = {},
  ) {
    super(message);
  }
}

export function invalid(message: string): Refusal {
  return new Refusal(400, "invalid_request", message);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Only a Refusal's message reaches the caller. Any other may quote the app's data, and goes to the log. */
export function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  console.error(error);
  return new Refusal(500, "internal", "the Worker failed; its log has the cause");
}

export function errorResponse(error: unknown): Response {
  const { status, code, message, details } = asRefusal(error);
  const headers: HeadersInit = status === 401 ? { "WWW-Authenticate": "Bearer" } : {};
  return Response.json({ ...details, error: message, code }, { status, headers });
}

/** Reads an error response of berthd or of the Durable Object. One that breaks off says nothing, and is a 502. */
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
