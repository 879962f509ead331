package container

import (
	"errors"
	"net/url"
	"strings"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/container/preview"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/journal"
	"github.com/berth-run/berth/internal/httpx"
)

type api struct {
	runner *harness.Runner
	log    zerolog.Logger
	routes []route
	// open is set when BERTH_AUTH is none. Otherwise requests need the token.
	open     bool
	token    httpx.Digest
	agentUID int
}

// A route's pattern has * for each parameter. Its handler gets them decoded.
type route struct {
	method, pattern string
	handle          func(ctx *fasthttp.RequestCtx, params []string) error
}

const anyMethod = "*"

func newAPI(m *machine, s settings, log zerolog.Logger) *api {
	a := &api{runner: m.runner, log: log, open: s.token == "", token: httpx.DigestOf(s.token), agentUID: s.agent.UID}
	a.routes = []route{{"POST", "/run", a.startRun}}
	if !a.open {
		a.routes = append(a.routes,
			route{"GET", "/runs/*", a.getRecord},
			route{"GET", "/runs/*/events", a.getEvents},
			route{"GET", "/runs/*/content/*", a.getContent},
			route{"POST", "/runs/*/cancel", a.cancelRun},
			route{"POST", "/runs/*/messages", a.sendMessage},
			route{"POST", "/runs/*/approvals/*", a.answerApproval},
			route{"GET", "/runs/*/patch", a.getPatch},
			route{"POST", "/warm", a.warm},
			route{"POST", "/threads/*/export", m.limited(a.exportThread)},
			route{"POST", "/threads/*/import", m.limited(a.importThread)},
			route{"POST", "/threads/*/adopt", a.adoptThread},
			route{"DELETE", "/threads/*", m.limited(a.deleteThread)},
			route{"GET", "/metrics", m.serveMetrics},
			route{"GET", "/v1/harnesses", a.listHarnesses},
			route{"POST", "/v1/exec-stream", m.limited(m.exec)},
			route{"POST", "/v1/files", m.limited(m.upload)},
			route{"GET", "/v1/files", m.limited(m.download)},
			route{"GET", "/v1/list", m.limited(m.list)},
			route{"POST", "/v1/archive", m.limited(m.unpack)},
			route{"GET", "/v1/archive", m.limited(m.pack)},
			route{"GET", "/v1/terminal", m.limited(m.terminal)},
			route{"GET", "/v1/tunnels", m.limited(m.openTunnel)},
			route{"GET", "/v1/tunnels/*", m.limited(m.claimConnection)},
		)
		a.routes = append(a.routes, previewRoutes(m, log)...)
	}
	return a
}

func (a *api) serve(ctx *fasthttp.RequestCtx) {
	// The path is split before it is decoded, so that an id may hold a slash.
	path := string(ctx.URI().PathOriginal())
	if path == "/health" && (ctx.IsGet() || ctx.IsHead()) {
		ctx.SuccessString("text/plain; charset=utf-8", "ok")
		return
	}
	if string(ctx.Request.Header.Peek("Berth-Connection")) == "close" { // for clients that cannot set Connection
		ctx.SetConnectionClose()
	}
	if !a.admit(ctx) {
		return
	}
	var allowed []string
	for _, route := range a.routes {
		params, matches := match(route.pattern, path)
		if matches && (route.method == string(ctx.Method()) || route.method == anyMethod) {
			a.report(ctx, params, route.handle(ctx, params))
			return
		} else if matches {
			allowed = append(allowed, route.method)
		}
	}
	if len(allowed) > 0 {
		ctx.Response.Header.Set(fasthttp.HeaderAllow, strings.Join(allowed, ", "))
		httpx.Refuse(ctx, fasthttp.StatusMethodNotAllowed, "method_not_allowed", "use "+strings.Join(allowed, " or "))
		return
	}
	httpx.Refuse(ctx, fasthttp.StatusNotFound, "not_found", "there is no such route; an id in a path must be percent-encoded")
}

func match(pattern, path string) (params []string, ok bool) {
	for pattern != "" || path != "" {
		var want, got string
		want, pattern, _ = strings.Cut(pattern, "/")
		got, path, _ = strings.Cut(path, "/")
		if want == "*" && got != "" {
			param, err := url.PathUnescape(got)
			if err != nil {
				return nil, false
			}
			params = append(params, param)
		} else if want != got {
			return nil, false
		}
	}
	return params, true
}

// admit refuses a request that may not use the API, and reports whether it may.
func (a *api) admit(ctx *fasthttp.RequestCtx) bool {
	switch {
	case !a.open && httpx.Bearer(ctx) != a.token:
		ctx.Response.Header.Set(fasthttp.HeaderWWWAuthenticate, "Bearer")
		httpx.Refuse(ctx, fasthttp.StatusUnauthorized, "unauthorized", "send berthd's BERTH_TOKEN as a bearer token")
	case a.open && len(ctx.Request.Header.Peek(fasthttp.HeaderOrigin)) > 0:
		httpx.Refuse(ctx, fasthttp.StatusForbidden, "forbidden", "without a token, berthd serves no web page")
	case a.open && mayBeUser(ctx.LocalAddr(), ctx.RemoteAddr(), a.agentUID):
		httpx.Refuse(ctx, fasthttp.StatusForbidden, "forbidden", "without a token, berthd serves no process of the agent's user")
	default:
		return true
	}
	return false
}

var refusalStatus = map[harness.RefusalCode]int{
	harness.InvalidJSON:      fasthttp.StatusBadRequest,
	harness.InvalidRequest:   fasthttp.StatusBadRequest,
	harness.UnknownHarness:   fasthttp.StatusBadRequest,
	harness.Unsupported:      fasthttp.StatusBadRequest,
	harness.ThreadBusy:       fasthttp.StatusConflict,
	harness.ThreadNotFound:   fasthttp.StatusNotFound,
	harness.ThreadExists:     fasthttp.StatusConflict,
	harness.ThreadMoved:      fasthttp.StatusConflict,
	harness.WorkdirInUse:     fasthttp.StatusConflict,
	harness.WorkdirChanged:   fasthttp.StatusConflict,
	harness.TooManyRuns:      fasthttp.StatusTooManyRequests,
	harness.RunEnded:         fasthttp.StatusConflict,
	harness.ApprovalClosed:   fasthttp.StatusConflict,
	harness.ApprovalNotFound: fasthttp.StatusNotFound,
	harness.PatchUnavailable: fasthttp.StatusNotFound,
	harness.TooManyMessages:  fasthttp.StatusTooManyRequests,
	tooManyOperations:        fasthttp.StatusTooManyRequests,
	portInUse:                fasthttp.StatusConflict,
	preview.Reserved:         fasthttp.StatusForbidden,
	preview.NoCloudflared:    fasthttp.StatusNotImplemented,
	preview.TunnelFailed:     fasthttp.StatusBadGateway,
	preview.TooManyTunnels:   fasthttp.StatusTooManyRequests,
	harness.ShuttingDown:     fasthttp.StatusServiceUnavailable,
}

// report turns a handler's error into its response.
func (a *api) report(ctx *fasthttp.RequestCtx, params []string, err error) {
	refusal, refused := errors.AsType[*harness.Refusal](err)
	status, code := fileProblem(err)
	switch {
	case err == nil || errors.Is(err, errAnswered):
	case refused:
		httpx.Refuse(ctx, refusalStatus[refusal.Code], string(refusal.Code), refusal.Message)
	case errors.Is(err, journal.ErrNotFound):
		httpx.Refuse(ctx, fasthttp.StatusNotFound, "run_not_found", "there is no such run, or its journal is past retention")
	case status != 0:
		httpx.Refuse(ctx, status, code, err.Error())
	default:
		a.withIDs(a.log.Error(), string(ctx.Path()), params).Err(err).Bytes("path", ctx.Path()).Msg("request failed")
		httpx.Refuse(ctx, fasthttp.StatusInternalServerError, "internal", err.Error())
	}
}

// withIDs adds the run and the thread that a request's path is about.
func (a *api) withIDs(line *zerolog.Event, path string, params []string) *zerolog.Event {
	switch {
	case strings.HasPrefix(path, "/threads/"):
		line.Str("threadId", params[0])
	case strings.HasPrefix(path, "/runs/"):
		line.Str("runId", params[0])
		if run, err := a.runner.Journal(params[0]); err == nil {
			line.Str("threadId", run.Record().ThreadID)
		}
	}
	return line
}
