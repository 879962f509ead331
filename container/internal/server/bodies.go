package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/validate"
	"github.com/berth-run/berth/internal/httpserver"
)

// errAnswered is a handler's error when the client has had its answer, or has left.
var errAnswered = errors.New("the response has been dealt with")

func decodeBody(ctx *fasthttp.RequestCtx, limit int, into any) error {
	body, ok := httpserver.ReadBody(ctx, limit)
	if !ok {
		return errAnswered
	}
	return validate.Decode(body, into)
}

func readRunRequest(ctx *fasthttp.RequestCtx) (*harness.Request, error) {
	body, ok := httpserver.ReadBody(ctx, harness.MaxRequestBytes)
	if !ok {
		return nil, errAnswered
	}
	request, err := validate.ParseRequest(body)
	if err == nil && request.Traceparent == "" {
		request.Traceparent = string(ctx.Request.Header.Peek("traceparent"))
		request.Tracestate = string(ctx.Request.Header.Peek("tracestate"))
	}
	return request, err
}

// A lazyStream starts the response at the first byte, so that an error before it can still be a refusal.
type lazyStream struct {
	request *fasthttp.RequestCtx
	timeout time.Duration
	stream  *httpserver.Stream
}

func (l *lazyStream) Write(p []byte) (int, error) {
	if l.stream == nil {
		l.stream = httpserver.NewStream(l.request)
		l.stream.Timeout = l.timeout
	}
	return l.stream.Write(p)
}

// streamBody sends what produce writes. Its context ends if the client leaves. If it fails
// midway, the client sees a broken response and not a short one.
func streamBody(ctx *fasthttp.RequestCtx, contentType string, produce func(context.Context, io.Writer) error) error {
	return streamBodyWithin(ctx, 0, contentType, produce)
}

// streamBodyWithin also fails if the client takes nothing for so long. Zero is the usual limit.
func streamBodyWithin(
	ctx *fasthttp.RequestCtx,
	timeout time.Duration,
	contentType string,
	produce func(context.Context, io.Writer) error,
) error {
	work, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer httpserver.WatchHangup(ctx.Conn(), cancel)()
	ctx.SetContentType(contentType)
	ctx.Response.Header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	body := &lazyStream{request: ctx, timeout: timeout}
	err := produce(work, body)
	if body.stream == nil && work.Err() == nil {
		return err
	}
	if err == nil && body.stream != nil {
		_ = body.stream.Close() // the client may have left
	}
	return errAnswered
}

func query(ctx *fasthttp.RequestCtx, name string) string { return string(ctx.QueryArgs().Peek(name)) }

func queryFlag(ctx *fasthttp.RequestCtx, name string) (bool, error) {
	set, err := strconv.ParseBool(cmp.Or(query(ctx, name), "false"))
	if err != nil {
		return false, harness.Refuse(harness.InvalidRequest, "%s: must be true or false", name)
	}
	return set, nil
}
