// Package preview shows a server on the container's loopback to a browser elsewhere. Requests and
// WebSockets take one path, Proxy.Serve, whether they came through berthd's API or a quick tunnel.
package preview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/internal/httpserver"
	"github.com/berth-run/berth/internal/httpx"
)

const (
	// maxExchanges bounds the requests and WebSockets in progress. It is apart from the API's
	// limit, so that visitors cannot use that up.
	maxExchanges = 512
	// maxBufferedBytes is the longest answer that is read whole, which keeps the visitor's connection open.
	maxBufferedBytes = 64 << 10
	// maxAnswerHeaderBytes bounds the dev server's headers.
	maxAnswerHeaderBytes = 64 << 10
	// idleTimeout is below that of any common dev server, which would close a connection as we reuse it.
	idleTimeout = time.Second
	maxIdle     = 32
)

// A Visit says where a request is going, and what the browser believes about that.
type Visit struct {
	Port int
	// Origin is the one in the browser's address bar, and Target is the path and query.
	Origin, Target string
	// Authorization is the page's own. The request's header of that name is never passed on.
	Authorization string
}

// A Proxy is safe for concurrent use.
type Proxy struct {
	transport *http.Transport
	exchanges atomic.Int32
	// lastEnded is in epoch milliseconds.
	lastEnded atomic.Int64
}

// NewProxy returns a Proxy, which holds nothing until it is used.
func NewProxy() *Proxy {
	return &Proxy{transport: &http.Transport{
		DialContext: dialAddress, DisableCompression: true, MaxResponseHeaderBytes: maxAnswerHeaderBytes,
		IdleConnTimeout: idleTimeout, MaxIdleConnsPerHost: maxIdle,
	}}
}

// Quiet returns how long no request or WebSocket has been open.
func (p *Proxy) Quiet() time.Duration {
	if p.exchanges.Load() > 0 {
		return 0
	}
	return time.Since(time.UnixMilli(p.lastEnded.Load()))
}

// Serve passes a request to the dev server and its answer back, until either leaves or life ends.
func (p *Proxy) Serve(life context.Context, ctx *fasthttp.RequestCtx, visit Visit) {
	if len(ctx.Request.Header.Peek(fasthttp.HeaderUpgrade)) > 0 {
		// workerd would reuse the connection of a refused upgrade, and fail if the refusal had no body.
		defer ctx.SetConnectionClose()
	}
	defer func() {
		p.lastEnded.Store(time.Now().UnixMilli())
		p.exchanges.Add(-1)
	}()
	if p.exchanges.Add(1) > maxExchanges {
		explain(ctx, fasthttp.StatusTooManyRequests, "too_many_requests",
			fmt.Sprintf("%d preview requests and WebSockets are open, which is the limit", maxExchanges))
		return
	}
	work, cancel := context.WithCancel(life)
	defer cancel()
	request, err := visit.request(work, &ctx.Request.Header)
	if err != nil {
		explain(ctx, fasthttp.StatusBadRequest, "invalid_request", err.Error())
		return
	}
	visitor := listenTo(ctx, request, cancel)
	defer visitor.release()
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		visitor.release()
		explainFailure(ctx, visit.Port, err)
		return
	}
	defer response.Body.Close()
	visit.present(response, &ctx.Response.Header)
	if socket, upgraded := response.Body.(io.ReadWriteCloser); upgraded {
		visitor.release()
		join(work, ctx, socket)
	} else if err := relay(work, ctx, response, visitor.sending()); err != nil {
		visitor.release()
		ctx.Response.Reset()
		explainFailure(ctx, visit.Port, err)
	}
}

// relay sends the answer's body. It returns an error only if nothing has been sent. While the
// visitor is still sending, its connection cannot be used again.
func relay(work context.Context, ctx *fasthttp.RequestCtx, response *http.Response, sending bool) error {
	length := response.ContentLength
	if response.Body == http.NoBody {
		ctx.Response.Header.SetContentLength(int(length)) // an answer to HEAD has one
		ctx.Response.SkipBody = true
		if sending {
			ctx.SetConnectionClose()
		}
		return nil
	}
	if 0 <= length && length <= maxBufferedBytes && !sending {
		_, err := io.Copy(ctx.Response.BodyWriter(), response.Body)
		return err
	}
	conn := ctx.Conn()
	stream := httpserver.NewSizedStream(ctx, length)
	defer context.AfterFunc(work, func() { _ = conn.Close() })()
	_, err := stream.Write(nil)
	if err == nil {
		_, err = io.Copy(stream, response.Body)
	}
	if err == nil { // otherwise the visitor must see a broken answer
		_ = stream.Close()
	}
	return nil
}

// join carries a WebSocket's bytes as they are.
func join(work context.Context, ctx *fasthttp.RequestCtx, socket io.ReadWriteCloser) {
	conn := ctx.Conn()
	httpserver.TakeOver(ctx, nil)
	defer context.AfterFunc(work, func() { _ = conn.Close() })()
	ctx.Response.Header.Set(fasthttp.HeaderConnection, "Upgrade")
	ctx.Response.Header.Set(fasthttp.HeaderUpgrade, "websocket")
	_ = conn.SetDeadline(time.Time{})
	if _, err := ctx.Response.Header.WriteTo(conn); err == nil {
		httpx.Splice(conn, socket)
	}
}

func explainFailure(ctx *fasthttp.RequestCtx, port int, err error) {
	switch {
	case errors.Is(err, errReserved):
		explain(ctx, fasthttp.StatusForbidden, string(Reserved), reservedMessage(port))
	case errors.Is(err, errNotListening):
		explain(ctx, fasthttp.StatusBadGateway, "not_listening",
			fmt.Sprintf("nothing listens on port %d in the container; start the dev server, or ask the agent to", port))
	default:
		explain(ctx, fasthttp.StatusBadGateway, "bad_answer",
			fmt.Sprintf("the server on port %d gave no complete HTTP answer: %v", port, err))
	}
}
