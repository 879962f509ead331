package server

import (
	"strconv"
	"strings"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/container/internal/preview"
	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/httpserver"
)

// previews serves the routes under /v1/previews.
type previews struct{ *preview.Tunnels }

func previewRoutes(c *containerAPI, log zerolog.Logger) []route {
	p := previews{&preview.Tunnels{
		Proxy: preview.NewProxy(), Life: c.stopping, User: c.runner.AgentUser(), NewFamily: c.runner.NewFamily, Log: log,
	}}
	return []route{
		{"GET", "/v1/previews", p.listTunnels},
		{"GET", "/v1/previews/*", c.operations.limited(withPort(p.check))},
		{anyMethod, "/v1/previews/*/proxy", withPort(p.proxy)},
		{"POST", "/v1/previews/*/tunnel", c.operations.limited(withPort(p.openTunnel))},
		{"DELETE", "/v1/previews/*/tunnel", withPort(p.closeTunnel)},
	}
}

func withPort(handle func(*fasthttp.RequestCtx, int) error) handler {
	return func(ctx *fasthttp.RequestCtx, params []string) error {
		port, err := strconv.ParseUint(params[0], 10, 16)
		if err != nil || port == 0 {
			return harness.Refuse(harness.InvalidRequest, "port: must be a whole number from 1 to 65535")
		}
		return handle(ctx, int(port))
	}
}

func (p previews) check(ctx *fasthttp.RequestCtx, port int) error {
	listening, err := preview.Check(p.Life, port)
	if err == nil {
		httpserver.WriteJSON(ctx, fasthttp.StatusOK, wire.PreviewPort{Port: port, Listening: listening})
	}
	return err
}

// proxy takes the page's address from a header, so that nothing a visitor chose is in the path
// of a request that carries berthd's token.
func (p previews) proxy(ctx *fasthttp.RequestCtx, port int) error {
	header := &ctx.Request.Header
	scheme, rest, _ := strings.Cut(string(header.Peek(wire.PreviewURLHeader)), "://")
	host, path, _ := strings.Cut(rest, "/")
	if scheme != "http" && scheme != "https" || host == "" {
		return harness.Refuse(harness.InvalidRequest, "%s: must be the http or https URL that the browser asked for", wire.PreviewURLHeader)
	}
	p.Proxy.Serve(p.Life, ctx, preview.Visit{
		Port: port, Origin: scheme + "://" + host, Target: "/" + path,
		Authorization: string(header.Peek(wire.PreviewAuthorizationHeader)),
	})
	return nil
}

func (p previews) listTunnels(ctx *fasthttp.RequestCtx, _ []string) error {
	httpserver.WriteJSON(ctx, fasthttp.StatusOK, wire.Previews{Previews: p.List(), QuietMs: p.Proxy.Quiet().Milliseconds()})
	return nil
}

func (p previews) openTunnel(ctx *fasthttp.RequestCtx, port int) error {
	opened, err := p.Open(port)
	if err == nil {
		httpserver.WriteJSON(ctx, fasthttp.StatusOK, opened)
	}
	return err
}

func (p previews) closeTunnel(ctx *fasthttp.RequestCtx, port int) error {
	p.Close(port)
	httpserver.WriteJSON(ctx, fasthttp.StatusOK, map[string]bool{"ok": true})
	return nil
}
