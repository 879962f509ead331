// Package broker keeps model keys away from agents.
//
// An agent is given a placeholder for each key and a base URL on 127.0.0.1. The
// broker swaps the placeholder for the key and streams the call to the vendor's
// configured base URL, and to nowhere else. A placeholder works only for model
// calls, and only while its session has a run.
package broker

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/internal/httpserver"
	"github.com/berth-run/berth/internal/httpx"
)

// A Broker serves model calls for all sessions.
type Broker struct {
	server    *httpserver.Loopback
	transport func() (*http.Transport, error)

	mu     sync.RWMutex
	routes map[httpx.Digest]*Route // by placeholder
}

// New starts a Broker on a free port.
func New(log zerolog.Logger) (*Broker, error) {
	b := &Broker{transport: sync.OnceValues(newTransport), routes: map[httpx.Digest]*Route{}}
	var err error
	b.server, err = httpserver.ListenLoopback(b.serve, log)
	return b, err
}

// Close stops the Broker. Close its routes first.
func (b *Broker) Close() error { return b.server.Close() }

// A Route is one session's way to its vendor.
type Route struct {
	// BaseURL stands for the vendor's base URL, in the vendor's own convention.
	BaseURL string
	// Placeholders maps each key's variable to what the agent holds in its place.
	Placeholders map[string]string
	// Direct says that calls go to the vendor's own API, and not to a gateway that may know less of it.
	Direct bool
	// AdviseRetries adds Retry-After to a 429 or 503 that has none, for an agent that would
	// otherwise give up. Set it before Attach.
	AdviseRetries bool

	broker   *Broker
	vendor   *Vendor
	upstream *url.URL

	mu  sync.Mutex
	run *attachment
}

type attachment struct {
	ctx     context.Context
	keys    map[string]string
	observe func(Observation)
	// busyAnswers counts those that were given a Retry-After since a call last succeeded.
	busyAnswers atomic.Int64
}

// Open adds a Route to the vendor at upstream, with a placeholder for each variable.
func (b *Broker) Open(vendor *Vendor, upstream *url.URL, variables []string) *Route {
	r := &Route{
		BaseURL: b.server.URL + vendor.BasePath, Placeholders: map[string]string{},
		Direct: strings.TrimSuffix(upstream.String(), "/") == vendor.defaultBaseURL,
		broker: b, vendor: vendor, upstream: upstream,
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, variable := range variables {
		placeholder := "berth-placeholder-" + rand.Text()
		r.Placeholders[variable] = placeholder
		b.routes[httpx.DigestOf(placeholder)] = r
	}
	return r
}

// Attach serves the Route with these keys, by variable, until detach is called.
// Detach also ends the calls in progress. Observe, which may be nil, is called from the
// goroutine of each model call, and may be called once more after detach.
func (r *Route) Attach(keys map[string]string, observe func(Observation)) (detach func()) {
	ctx, cancel := context.WithCancel(context.Background())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.run = &attachment{ctx: ctx, keys: keys, observe: observe}
	run := r.run
	return func() {
		cancel()
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.run == run {
			r.run = nil
		}
	}
}

// Close revokes the placeholders.
func (r *Route) Close() {
	r.broker.mu.Lock()
	defer r.broker.mu.Unlock()
	for _, placeholder := range r.Placeholders {
		delete(r.broker.routes, httpx.DigestOf(placeholder))
	}
}

// keyHeaders are where the vendors' clients put a key.
var keyHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"}

func (b *Broker) routeOf(ctx *fasthttp.RequestCtx) *Route {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, header := range keyHeaders {
		value := string(ctx.Request.Header.Peek(header))
		if route := b.routes[httpx.DigestOf(value[strings.LastIndexByte(value, ' ')+1:])]; route != nil {
			return route
		}
	}
	return nil
}

func (b *Broker) serve(ctx *fasthttp.RequestCtx) {
	route := b.routeOf(ctx)
	if route == nil {
		httpserver.Refuse(ctx, fasthttp.StatusUnauthorized, "unauthorized", "send this session's placeholder key")
		return
	}
	route.mu.Lock()
	run := route.run
	route.mu.Unlock()
	path, allowed := route.vendor.modelPath(string(ctx.URI().PathOriginal()))
	switch {
	case run == nil:
		httpserver.Refuse(ctx, fasthttp.StatusForbidden, "no_run", "the model can be called only during a run")
	case !allowed || !ctx.IsPost() && !ctx.IsGet():
		httpserver.Refuse(ctx, fasthttp.StatusNotFound, "not_brokered", "the key is lent for model calls only")
	default:
		route.forward(ctx, run, path)
	}
}
