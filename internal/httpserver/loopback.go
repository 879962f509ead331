package httpserver

import (
	"errors"
	"net"
	"strconv"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"
)

// A Loopback is a server for programs on this machine, and not for their browsers.
type Loopback struct {
	// URL is the server's origin.
	URL string

	listener net.Listener
	server   *fasthttp.Server
}

// ListenLoopback serves handler on a free port of 127.0.0.1. A request with
// another Host or Origin, which is how a web page would reach it, is refused.
func ListenLoopback(handler fasthttp.RequestHandler, log zerolog.Logger) (*Loopback, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	hosts := map[string]bool{"127.0.0.1:" + port: true, "localhost:" + port: true}
	origins := map[string]bool{"": true, "http://127.0.0.1:" + port: true, "http://localhost:" + port: true}
	server := NewServer(func(ctx *fasthttp.RequestCtx) {
		if !hosts[string(ctx.Host())] || !origins[string(ctx.Request.Header.Peek(fasthttp.HeaderOrigin))] {
			Refuse(ctx, fasthttp.StatusForbidden, "forbidden_origin", "the Host or Origin header does not name this server")
			return
		}
		handler(ctx)
	}, log)
	go func() {
		if err := server.Serve(listener); err != nil {
			log.Error().Err(err).Msg("a loopback server stopped")
		}
	}()
	return &Loopback{URL: "http://127.0.0.1:" + port, listener: listener, server: server}, nil
}

// Close stops listening and waits for the requests in progress.
func (l *Loopback) Close() error {
	err := l.server.Shutdown()
	_ = l.listener.Close() // Serve may not have begun
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
