// Package docker runs berthd in containers of a local Docker engine.
package docker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	moby "github.com/moby/moby/client"

	"github.com/berth-run/berth/internal/httpx"
)

const pingTimeout = 10 * time.Second

// An Engine is a connection to Docker.
type Engine struct {
	// Host is the engine's address, and Version its release.
	Host, Version string

	api     *moby.Client
	proxies map[string]string
}

// Connect finds the engine as the docker command does: by DOCKER_HOST, else by DOCKER_CONTEXT or
// the current context, else at the default socket.
func Connect(ctx context.Context) (*Engine, error) {
	settings := readSettings()
	host, certificates, err := settings.endpoint()
	if err != nil {
		return nil, err
	}
	if !isLocal(host) {
		return nil, fmt.Errorf(
			"the Docker engine at %s is on another machine, and berthd is published only on its engine's loopback; use a local engine",
			host,
		)
	}
	options := []moby.Opt{moby.WithHost(host), moby.WithAPIVersionFromEnv()}
	if certificates != "" && strings.HasPrefix(host, "tcp://") {
		options = append(
			options,
			moby.WithTLSClientConfig(ifThere(certificates, "ca.pem"), ifThere(certificates, "cert.pem"), ifThere(certificates, "key.pem")),
		)
	}
	api, err := moby.New(options...)
	if err != nil {
		return nil, fmt.Errorf("the Docker settings cannot be used: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	version, err := api.ServerVersion(ctx, moby.ServerVersionOptions{})
	if err != nil && strings.Contains(err.Error(), "permission denied") { // the client hides the error's type
		return nil, fmt.Errorf(
			"your user may not use the Docker engine at %s: join the group docker and log in again, or use rootless Docker",
			host,
		)
	} else if err != nil {
		return nil, fmt.Errorf("no Docker engine answers at %s: start Docker, or set DOCKER_HOST (%w)", host, err)
	}
	return &Engine{Host: host, Version: version.Version, api: api, proxies: settings.proxies(host)}, nil
}

func isLocal(host string) bool {
	u, err := url.Parse(host)
	return err == nil &&
		(u.Scheme == "unix" || u.Scheme == "tcp" && (httpx.OnLoopback(u) || u.Hostname() == "" || u.Hostname() == "0.0.0.0"))
}

func ifThere(dir, name string) string {
	if _, err := os.Stat(filepath.Join(dir, name)); errors.Is(err, os.ErrNotExist) {
		return ""
	}
	return filepath.Join(dir, name)
}
