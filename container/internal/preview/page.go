package preview

import (
	"bytes"
	"fmt"
	"html"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/internal/httpserver"
)

const page = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>Preview unavailable</title>
<body style="font: 1rem/1.5 system-ui; max-width: 34rem; margin: 20vh auto; padding: 0 1rem">
<h1>Preview unavailable</h1><p>%s.</p>%s</body></html>
`

// retry loads the dev server's page once there is one. It gives up, so that a forgotten tab lets the container idle.
const retry = `<script type="module">for (let tries = 0; tries < 100; tries++) {
  await new Promise((resume) => setTimeout(resume, 3000));
  if ((await fetch("", { method: "HEAD" })).status !== 502) location.reload();
}</script>`

// explain answers in the dev server's place: with a page for a browser's tab, and otherwise as the API does.
func explain(ctx *fasthttp.RequestCtx, status int, code, message string) {
	ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
	keepPrivate(&ctx.Response.Header)
	if hasBody(ctx) || !bytes.Contains(ctx.Request.Header.Peek(fasthttp.HeaderAccept), []byte("text/html")) {
		httpserver.Refuse(ctx, status, code, message)
		return
	}
	script := ""
	if status == fasthttp.StatusBadGateway {
		script = retry
	}
	ctx.SetStatusCode(status)
	ctx.SetContentType("text/html; charset=utf-8")
	ctx.SetBodyString(fmt.Sprintf(page, html.EscapeString(strings.ToUpper(message[:1])+message[1:]), script))
}
