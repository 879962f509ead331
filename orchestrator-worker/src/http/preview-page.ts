import { html } from "hono/html";
import { asRefusal, Refusal } from "../api/refusal.ts";
import { errorResponse } from "./responses.ts";

/** A URL that never existed and one that was revoked get the same answer. */
export function unknownPreview(): Refusal {
  return new Refusal(404, "preview_not_found", "there is no preview at this address; it may have been revoked");
}

/** Answers instead of the dev server: with a page for a browser's tab, and otherwise as the API does. */
export async function explainToVisitor(request: Request, error: unknown): Promise<Response> {
  // A visitor gets none of a refusal's details, which describe the lease.
  const { status, code, message } = asRefusal(error);
  const response = request.headers.get("Accept")?.includes("text/html")
    ? new Response(await page(message, status === 503), {
        status,
        headers: { "Content-Type": "text/html; charset=utf-8" },
      })
    : errorResponse(new Refusal(status, code, message));
  response.headers.set("Cache-Control", "no-store");
  response.headers.set("X-Robots-Tag", "noindex");
  return response;
}

/** Loads the page again once the thread is awake. It gives up, so that a forgotten tab costs nothing. */
const reloadScript = html`<script type="module">for (let tries = 0; tries < 100; tries++) {
  await new Promise((resume) => setTimeout(resume, 3000));
  if ((await fetch("", { method: "HEAD" })).status !== 503) location.reload();
}</script>`;

async function page(message: string, transient: boolean): Promise<string> {
  return String(
    await html`<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>Preview unavailable</title>
<body style="font: 1rem/1.5 system-ui; max-width: 34rem; margin: 20vh auto; padding: 0 1rem">
<h1>Preview unavailable</h1><p>${message.charAt(0).toUpperCase()}${message.slice(1)}.</p>${transient && reloadScript}</body></html>`,
  );
}
