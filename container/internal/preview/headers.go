package preview

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"
)

// hopHeaders describe one connection, and are never passed on.
var hopHeaders = []string{
	"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade", "Content-Length",
}

// withheldHeaders are berthd's own, or would tell the dev server a host that contradicts Host and Origin.
var withheldHeaders = []string{
	"Host", "Expect", "Authorization", "Forwarded", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto",
}

// host is what the dev server takes itself for.
func (v Visit) host() string { return "localhost:" + strconv.Itoa(v.Port) }

// request makes the request that a browser inside the container would have sent.
func (v Visit) request(ctx context.Context, received *fasthttp.RequestHeader) (*http.Request, error) {
	if received.IsConnect() {
		return nil, errors.New("a preview does not serve CONNECT")
	}
	target, err := v.url()
	if err != nil {
		return nil, err
	}
	// fasthttp's own view of the headers rewrites cookies.
	fields, err := textproto.NewReader(bufio.NewReader(bytes.NewReader(received.RawHeaders()))).ReadMIMEHeader()
	if err != nil {
		return nil, errors.New("the request's headers are malformed")
	}
	header := http.Header(fields)
	upgrade := strings.EqualFold(header.Get("Upgrade"), "websocket")
	for _, name := range slices.Concat(hopHeaders, withheldHeaders) {
		header.Del(name)
	}
	maps.DeleteFunc(header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Berth-") })
	if upgrade {
		header.Set("Connection", "Upgrade")
		header.Set("Upgrade", "websocket")
	}
	if v.Authorization != "" {
		header.Set("Authorization", v.Authorization)
	}
	header.Set("User-Agent", header.Get("User-Agent")) // an empty one keeps Go's out
	// Another site's origin stays as it is, for the dev server to refuse.
	for _, name := range []string{"Origin", "Referer"} {
		if rest, own := below(header.Get(name), v.Origin); own {
			header.Set(name, "http://"+v.host()+rest)
		}
	}
	return (&http.Request{Method: string(received.Method()), URL: target, Header: header}).WithContext(ctx), nil
}

// url keeps the target's bytes, which parsing and printing would not.
func (v Visit) url() (*url.URL, error) {
	if !strings.HasPrefix(v.Target, "/") || strings.ContainsFunc(v.Target, func(r rune) bool { return r <= ' ' }) {
		return nil, errors.New("the path must begin with a slash, and hold no space or control character")
	}
	path, query, asks := strings.Cut(v.Target, "?")
	target := &url.URL{Scheme: "http", Host: v.host(), RawQuery: query, ForceQuery: asks}
	if !strings.HasPrefix(path, "//") {
		target.Opaque = path
		return target, nil
	}
	var err error // an opaque one would be read as a host
	target.RawPath = path
	target.Path, err = url.PathUnescape(path)
	return target, err
}

// below returns what follows origin in address, if address is of that origin.
func below(address, origin string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(address, origin)
	return rest, ok && (rest == "" || strings.ContainsAny(rest[:1], "/?#"))
}

// present sets the status and headers that the browser gets.
func (v Visit) present(response *http.Response, sent *fasthttp.ResponseHeader) {
	header := response.Header
	for _, name := range hopHeaders {
		header.Del(name)
	}
	for _, host := range []string{"localhost", "127.0.0.1", "[::1]", "0.0.0.0"} {
		if rest, own := below(header.Get("Location"), "http://"+host+":"+strconv.Itoa(v.Port)); own {
			header.Set("Location", v.Origin+rest)
			break
		}
	}
	for i, cookie := range header["Set-Cookie"] {
		header["Set-Cookie"][i] = withoutDomain(cookie)
	}
	sent.SetStatusCode(response.StatusCode)
	for name, values := range header {
		for _, value := range values {
			sent.Add(name, value)
		}
	}
	keepPrivate(sent)
}

// keepPrivate keeps the host name, which is the secret, out of Referer headers and search engines.
func keepPrivate(sent *fasthttp.ResponseHeader) {
	if string(sent.Peek("Referrer-Policy")) != "no-referrer" {
		sent.Del("Referrer-Policy")
		sent.Set("Referrer-Policy", "same-origin")
	}
	sent.Set("X-Robots-Tag", "noindex")
}

// withoutDomain ties a cookie to the preview's host. The browser would refuse localhost as its
// domain, and would send one of the parent domain to every other preview.
func withoutDomain(cookie string) string {
	parts := strings.Split(cookie, ";")
	attributes := slices.DeleteFunc(parts[1:], func(attribute string) bool {
		name, _, _ := strings.Cut(attribute, "=")
		return strings.EqualFold(strings.TrimSpace(name), "domain")
	})
	return strings.Join(parts[:1+len(attributes)], ";")
}
