package client

import (
	"cmp"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"

	"github.com/berth-run/berth/container/wire"
)

func previewPath(port int) string { return "/v1/previews/" + strconv.Itoa(port) }

// CheckPreview refuses a port that cannot be exposed, and reports whether something listens on it.
func (c *Client) CheckPreview(ctx context.Context, port int) (listening bool, err error) {
	var reply wire.PreviewPort
	err = c.routes().call(ctx, http.MethodGet, previewPath(port), nil, &reply)
	return reply.Listening, err
}

// PreviewHandler serves a loopback port of the container, WebSockets included. It admits everyone,
// under any host name: the caller checks both, and gives it an origin of its own.
func (c *Client) PreviewHandler(port int) (http.Handler, error) {
	route, err := url.Parse(strings.TrimSuffix(c.URL, "/") + previewPath(port) + "/proxy")
	rewrite := func(r *httputil.ProxyRequest) {
		scheme := "http://"
		if r.In.TLS != nil {
			scheme = "https://"
		}
		r.Out.URL = route
		r.Out.Host = ""
		r.Out.Header.Set(wire.PreviewURLHeader, scheme+r.In.Host+r.In.RequestURI)
		r.Out.Header.Set(wire.PreviewAuthorizationHeader, r.In.Header.Get("Authorization"))
		r.Out.Header.Set("Authorization", "Bearer "+c.Token)
	}
	return &httputil.ReverseProxy{
		Rewrite: rewrite, Transport: cmp.Or(c.HTTP, http.DefaultClient).Transport,
		ErrorLog: log.New(io.Discard, "", 0), // the proxy would log each visitor who disconnects
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, "The container does not answer.", http.StatusBadGateway)
		},
	}, err
}

// OpenQuickTunnel publishes a port on the internet through cloudflared. A port has one tunnel,
// however often this is called.
func (c *Client) OpenQuickTunnel(ctx context.Context, port int) (preview wire.Preview, err error) {
	err = c.routes().call(ctx, http.MethodPost, previewPath(port)+"/tunnel", nil, &preview)
	return preview, err
}

// CloseQuickTunnel ends a port's tunnel, if it has one.
func (c *Client) CloseQuickTunnel(ctx context.Context, port int) error {
	return c.routes().call(ctx, http.MethodDelete, previewPath(port)+"/tunnel", nil, &struct{}{})
}

// QuickTunnels lists the connected tunnels.
func (c *Client) QuickTunnels(ctx context.Context) ([]wire.Preview, error) {
	var reply wire.Previews
	err := c.routes().call(ctx, http.MethodGet, "/v1/previews", nil, &reply)
	return reply.Previews, err
}
