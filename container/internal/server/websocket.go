package server

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/httpserver"
)

const (
	pingInterval = 30 * time.Second
	// pongTimeout allows for a client that is slow to read.
	pongTimeout = 10 * time.Minute
)

func checkUpgrade(ctx *fasthttp.RequestCtx) error {
	if !strings.EqualFold(string(ctx.Request.Header.Peek(fasthttp.HeaderUpgrade)), "websocket") {
		return harness.Refuse(harness.InvalidRequest, "this route is a WebSocket")
	}
	return nil
}

// acceptWebSocket upgrades the connection, which stays open until the handler returns. The
// context ends with parent, or when the client no longer answers pings.
func acceptWebSocket(parent context.Context, ctx *fasthttp.RequestCtx) (context.Context, *websocket.Conn, error) {
	var request http.Request
	if err := fasthttpadaptor.ConvertRequest(ctx, &request, true); err != nil {
		return nil, nil, err
	}
	response := &upgradeWriter{ctx: ctx, header: http.Header{}}
	// The token, which no web page has, does the work of an Origin check.
	client, err := websocket.Accept(response, &request, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return nil, nil, harness.Refuse(harness.InvalidRequest, "%v", err)
	}
	alive, lost := context.WithCancel(parent)
	go func() {
		defer lost()
		for ticker := time.NewTicker(pingInterval); ping(alive, client, ticker.C, response.closed) == nil; {
			continue
		}
	}()
	return alive, client, nil
}

func ping(ctx context.Context, client *websocket.Conn, due <-chan time.Time, closed <-chan struct{}) error {
	select {
	case <-due:
	case <-closed:
		return net.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, pongTimeout)
	defer cancel()
	return client.Ping(ctx)
}

// An upgradeWriter is as much of net/http's response as the WebSocket library needs.
type upgradeWriter struct {
	ctx    *fasthttp.RequestCtx
	header http.Header
	closed chan struct{}
}

func (w *upgradeWriter) Header() http.Header { return w.header }

// WriteHeader and Write do nothing: a refusal is made from the library's error.
func (w *upgradeWriter) WriteHeader(int) {}

func (w *upgradeWriter) Write(p []byte) (int, error) { return len(p), nil }

func (w *upgradeWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn := w.ctx.Conn()
	w.closed = make(chan struct{})
	httpserver.TakeOver(w.ctx, func() { close(w.closed) })
	buffered := bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn))
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n") // Flush reports a failure
	_ = w.header.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	_ = conn.SetDeadline(time.Time{})
	return conn, buffered, buffered.Flush()
}
