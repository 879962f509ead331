// Package httpserver holds what Berth's fasthttp servers share: refusals, bounded bodies, and
// streamed responses that notice a client leaving.
package httpserver

import (
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/internal/httpx"
)

const (
	maxHeaderBytes = 16 << 10
	maxConnections = 4096
	// readTimeout is how long a request may go without sending a byte.
	readTimeout = time.Minute
	// idleTimeout outlasts any client's pool, so that we never close a connection
	// just as a request that cannot be retried is sent on it.
	idleTimeout = time.Hour
	// lingerTimeout is how long an unwanted body is read and discarded.
	lingerTimeout = 5 * time.Second
)

// NewServer returns a server that hands over each request before its body is
// read, so that a handler can refuse it cheaply.
func NewServer(handler fasthttp.RequestHandler, log zerolog.Logger) *fasthttp.Server {
	return &fasthttp.Server{
		Handler: func(ctx *fasthttp.RequestCtx) {
			defer func() {
				if cause := recover(); cause != nil {
					log.Error().Any("panic", cause).Bytes("stack", debug.Stack()).Msg("request handler failed")
					TakeOver(ctx, nil)
				}
			}()
			handler(ctx)
		},
		ErrorHandler:                 refuseMalformed,
		Logger:                       debugLogger{log},
		SecureErrorLogMessage:        true,
		StreamRequestBody:            true,
		DisablePreParseMultipartForm: true,
		ReadBufferSize:               maxHeaderBytes,
		Concurrency:                  maxConnections,
		ReadTimeout:                  readTimeout,
		IdleTimeout:                  idleTimeout,
		NoDefaultServerHeader:        true,
		NoDefaultDate:                true,
		NoDefaultContentType:         true,
	}
}

type debugLogger struct{ log zerolog.Logger }

func (l debugLogger) Printf(format string, args ...any) { l.log.Debug().Msgf(format, args...) }

func refuseMalformed(ctx *fasthttp.RequestCtx, err error) {
	if _, tooLong := errors.AsType[*fasthttp.ErrSmallBuffer](err); tooLong {
		message := fmt.Sprintf("the request's headers are longer than %d KiB", maxHeaderBytes>>10)
		WriteJSON(ctx, fasthttp.StatusRequestHeaderFieldsTooLarge, httpx.Problem{Message: message, Code: "headers_too_large"})
		answerEarly(ctx)()
		return
	}
	WriteJSON(ctx, fasthttp.StatusBadRequest, httpx.Problem{Message: "the request is not complete, well-formed HTTP", Code: "invalid_http"})
}

// WriteJSON sets the response.
func WriteJSON(ctx *fasthttp.RequestCtx, status int, value any) {
	body, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // only a type that has no JSON form can cause this
	}
	ctx.SetStatusCode(status)
	ctx.SetContentType("application/json")
	ctx.Response.SetBodyRaw(append(body, '\n'))
}

// Refuse answers with a Problem. If the request has a body, the connection is
// closed once the client has stopped sending: closing at once would reset it, and
// the client would see the reset in place of the answer.
func Refuse(ctx *fasthttp.RequestCtx, status int, code, message string) {
	WriteJSON(ctx, status, httpx.Problem{Message: message, Code: code})
	const chunked = -1
	if length := ctx.Request.Header.ContentLength(); length <= 0 && length != chunked {
		return
	}
	TakeOver(ctx, answerEarly(ctx))
}

// answerEarly sends the response at once. Linger returns when the client has stopped sending.
func answerEarly(ctx *fasthttp.RequestCtx) (linger func()) {
	conn := ctx.Conn()
	ctx.SetConnectionClose()
	_ = conn.SetWriteDeadline(time.Now().Add(lingerTimeout))
	_, _ = ctx.Response.WriteTo(conn) // the client may be gone
	return func() {
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.CloseWrite()
		}
		_ = conn.SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = io.Copy(io.Discard, conn)
	}
}

// TakeOver makes the server write no response. When the handler returns, the server calls
// after, which may be nil, and closes the connection.
func TakeOver(ctx *fasthttp.RequestCtx, after func()) {
	ctx.HijackSetNoResponse(true)
	ctx.Hijack(func(net.Conn) {
		if after != nil {
			after()
		}
	})
}

// Bearer returns the digest of the request's bearer token.
func Bearer(ctx *fasthttp.RequestCtx) httpx.Digest {
	return httpx.DigestOf(httpx.BearerToken(string(ctx.Request.Header.Peek(fasthttp.HeaderAuthorization))))
}
