// Package docker runs berthd in containers of a local Docker engine.
package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	moby "github.com/moby/moby/client"
	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/internal/httpx"
)

const pingTimeout = 10 * time.Second

// An Engine is a connection to Docker.
type Engine struct {
	// Host is the engine's address, and Version its release.
	Host, Version string

	api *moby.Client
}

// Connect finds the engine as the docker command does: by DOCKER_HOST, else by DOCKER_CONTEXT or
// the current context, else at the default socket.
func Connect(ctx context.Context) (*Engine, error) {
	options, err := endpoint()
	if err != nil {
		return nil, err
	}
	api, err := moby.New(options...)
	if err != nil {
		return nil, fmt.Errorf("the Docker settings cannot be used: %w", err)
	}
	e := &Engine{Host: api.DaemonHost(), api: api}
	if !isLocal(e.Host) {
		return nil, fmt.Errorf("the Docker engine at %s is on another machine, and berthd is published only on its engine's loopback; use a local engine", e.Host)
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	version, err := api.ServerVersion(ctx, moby.ServerVersionOptions{})
	if err != nil {
		return nil, fmt.Errorf("no Docker engine answers at %s: start Docker, or set DOCKER_HOST (%w)", e.Host, err)
	}
	e.Version = version.Version
	return e, nil
}

func isLocal(host string) bool {
	u, err := url.Parse(host)
	return err == nil && (u.Scheme == "unix" || u.Scheme == "tcp" && httpx.OnLoopback(u))
}

func endpoint() ([]moby.Opt, error) {
	home, _ := os.UserHomeDir() // without one there is no configuration
	dir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	configuration, _ := os.ReadFile(filepath.Join(dir, "config.json")) // it need not exist
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), gjson.GetBytes(configuration, "currentContext").Str, "default")
	if os.Getenv(moby.EnvOverrideHost) != "" || name == "default" {
		return []moby.Opt{moby.FromEnv}, nil
	}
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	meta, err := os.ReadFile(filepath.Join(dir, "contexts", "meta", id, "meta.json"))
	if err != nil {
		return nil, fmt.Errorf("the Docker context %q cannot be read: %w", name, err)
	}
	options := []moby.Opt{moby.WithHost(gjson.GetBytes(meta, "Endpoints.docker.Host").Str)}
	certificates := filepath.Join(dir, "contexts", "tls", id, "docker")
	if _, err := os.Stat(certificates); !errors.Is(err, os.ErrNotExist) {
		options = append(options, moby.WithTLSClientConfig(certificates+"/ca.pem", certificates+"/cert.pem", certificates+"/key.pem"))
	}
	return options, nil
}
