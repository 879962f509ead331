package broker

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/internal/httpserver"
	"github.com/berth-run/berth/internal/httpx"
	"github.com/berth-run/berth/internal/redact"
)

const (
	// maxRequestBytes is above every vendor's own limit.
	maxRequestBytes = 128 << 20
	maxErrorBytes   = 1 << 20
)

// ownHeaders describe one hop, so they are not passed on. Without Accept-Encoding the
// transport asks for gzip and undoes it, which keeps error bodies readable to us.
var ownHeaders = []string{
	"Accept-Encoding", "Connection", "Content-Length", "Expect", "Host", "Keep-Alive",
	"Proxy-Authorization", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// newTransport uses net/http, for HTTP/2 and for calls that can be cancelled mid-stream.
func newTransport() (*http.Transport, error) {
	config, err := httpx.ClientTLS()
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     90 * time.Second,
	}, err
}

func (r *Route) forward(request *fasthttp.RequestCtx, run *attachment, path string) {
	body, ok := httpserver.ReadBody(request, maxRequestBytes)
	if !ok {
		return
	}
	ctx, cancel := context.WithCancel(run.ctx)
	defer cancel()
	defer httpserver.WatchHangup(request.Conn(), cancel)()
	response, err := r.call(ctx, request, run.keys, path, body)
	observed := run.observe != nil && request.IsPost()
	if err != nil {
		if observed && ctx.Err() == nil {
			run.observe(Observation{Status: fasthttp.StatusBadGateway})
		}
		message := "berthd could not reach the model at " + r.upstream.Host + ": " + err.Error()
		httpserver.WriteJSON(request, fasthttp.StatusBadGateway, map[string]any{
			"type": "error", "error": map[string]string{"type": "api_error", "message": hide(run.keys).String(message)},
		})
		return
	}
	defer response.Body.Close()
	if r.AdviseRetries {
		run.adviseRetry(response)
	}
	var answer *meter
	if observed && response.StatusCode/100 != 2 {
		run.observe(Observation{Status: response.StatusCode})
	} else if observed {
		answer = &meter{
			vendor:   r.vendor,
			observe:  run.observe,
			streamed: strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream"),
		}
	}
	relay(request, response, run.keys, answer)
}

// adviseRetry doubles the wait with each busy answer in a row, from 1 to 32 seconds.
func (a *attachment) adviseRetry(response *http.Response) {
	switch status := response.StatusCode; {
	case status/100 == 2:
		a.busyAnswers.Store(0)
	case (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable) && response.Header.Get("Retry-After") == "":
		response.Header.Set("Retry-After", strconv.Itoa(1<<min(a.busyAnswers.Add(1)-1, 5)))
	}
}

func hide(keys map[string]string) *redact.Redactor {
	return redact.New(slices.Collect(maps.Values(keys))...)
}

// call makes the request with the real keys. A transport follows no redirect.
func (r *Route) call(
	ctx context.Context,
	request *fasthttp.RequestCtx,
	keys map[string]string,
	path string,
	body []byte,
) (*http.Response, error) {
	transport, err := r.broker.transport()
	if err != nil {
		return nil, err
	}
	address := r.upstream.JoinPath(path)
	address.RawQuery = strings.Trim(address.RawQuery+"&"+string(request.URI().QueryString()), "&")
	outgoing, err := http.NewRequestWithContext(ctx, string(request.Method()), address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for name, value := range request.Request.Header.All() {
		if !slices.Contains(ownHeaders, string(name)) {
			outgoing.Header.Add(string(name), string(value))
		}
	}
	for _, header := range keyHeaders {
		for variable, placeholder := range r.Placeholders {
			if scheme, holds := strings.CutSuffix(outgoing.Header.Get(header), placeholder); holds {
				outgoing.Header.Set(header, scheme+keys[variable])
			}
		}
	}
	if user := r.upstream.User; user != nil && outgoing.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		outgoing.SetBasicAuth(user.Username(), password)
	}
	return transport.RoundTrip(outgoing)
}

// relay streams a success to the agent, past the meter if there is one. Anything else may
// quote the key, so it is redacted first.
func relay(request *fasthttp.RequestCtx, response *http.Response, keys map[string]string, answer *meter) {
	var redactor *redact.Redactor
	succeeded := response.StatusCode/100 == 2
	if !succeeded {
		redactor = hide(keys)
	}
	request.SetStatusCode(response.StatusCode)
	for name, values := range response.Header {
		if !slices.Contains(ownHeaders, name) && name != "Location" && name != "Set-Cookie" {
			request.Response.Header.Set(name, redactor.String(strings.Join(values, ", ")))
		}
	}
	if !succeeded {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status says enough
		request.SetBodyString(redactor.String(string(body)))
		return
	}
	stream := httpserver.NewStream(request)
	if _, err := stream.Write(nil); err != nil {
		return
	}
	var body io.Reader = response.Body
	if answer != nil {
		body = io.TeeReader(body, answer)
	}
	if _, err := io.Copy(stream, body); err != nil {
		return // without Close the agent sees a broken response, as it should if the vendor's broke
	}
	if answer != nil {
		answer.flush()
	}
	_ = stream.Close()
}
