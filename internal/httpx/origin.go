package httpx

import (
	"net"
	"net/http"
	"net/url"
	"strings"
)

const maxRedirects = 5

// Origin returns a URL's scheme, host and port.
func Origin(u *url.URL) string { return u.Scheme + "://" + strings.ToLower(u.Host) }

// OnLoopback reports whether a URL's host is localhost or a loopback address.
func OnLoopback(u *url.URL) bool {
	return strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback()
}

// WithinOrigin is a CheckRedirect for requests with credentials. It follows a redirect only if
// that repeats the request at the same origin.
func WithinOrigin(next *http.Request, via []*http.Request) error {
	if Origin(next.URL) != Origin(via[0].URL) || next.Method != via[0].Method || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}
