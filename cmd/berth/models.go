package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/internal/httpx"
	"github.com/berth-run/berth/internal/proc"
)

// firstModelPort begins the container's ports for models on this machine, one for each vendor.
const firstModelPort = 47081

// modelRoutes is how berthd in a container reaches the models.
type modelRoutes struct {
	// env has the base URLs and proxies that the container starts with.
	env map[string]string
	// tunnels maps a port of the container to an address on this machine's loopback.
	tunnels map[int]string
}

// routeModels takes the scripted model's variables, if it is in use, and otherwise the user's.
func routeModels(scripted map[string]string) modelRoutes {
	routes := modelRoutes{env: map[string]string{}, tunnels: map[int]string{}}
	for i, vendor := range broker.Vendors {
		base := cmp.Or(scripted[vendor.BaseURLVariable], os.Getenv(vendor.BaseURLVariable))
		if u := onLoopback(base); u != nil {
			port := firstModelPort + i
			routes.tunnels[port] = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme))
			u.Host = "localhost:" + strconv.Itoa(port)
			base = u.String()
		}
		if base != "" {
			routes.env[vendor.BaseURLVariable] = base
		}
	}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"} {
		if value := os.Getenv(name); value != "" && onLoopback(value) == nil {
			routes.env[name] = value
		}
	}
	return routes
}

func onLoopback(address string) *url.URL {
	if u, err := url.Parse(address); err == nil && httpx.OnLoopback(u) {
		return u
	}
	return nil
}

// identity tells whether a container was started with these routes.
func (r modelRoutes) identity() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", proc.Environ(r.env))))
}

func (r modelRoutes) open(ctx context.Context, berthd *client.Client) error {
	for port, address := range r.tunnels {
		if _, err := berthd.Tunnel(ctx, port, address); err != nil {
			return err
		}
	}
	return nil
}
