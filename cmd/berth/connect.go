package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"unicode"

	"github.com/berth-run/berth/cmd/berth/internal/place"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/container/docker"
)

const (
	urlVariable   = "BERTH_URL"
	tokenVariable = "BERTH_API_TOKEN"
)

// apiToken takes the token out of the environment, so that nothing which berth starts, and no
// ${NAME} in berth.yaml, can pass it on. main calls it first.
var apiToken = sync.OnceValue(func() string {
	defer os.Unsetenv(tokenVariable)
	return strings.TrimSpace(os.Getenv(tokenVariable))
})

func usesWorker() bool { return os.Getenv(urlVariable) != "" }

func connectWorker() (*client.Worker, error) {
	worker, err := client.NewWorker(os.Getenv(urlVariable), apiToken())
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s %w", urlVariable, err)
	case apiToken() == "":
		return nil, errors.New(
			urlVariable + " is set, and " + tokenVariable + " is not: set it to the Worker's token, or unset " + urlVariable + " to use Docker",
		)
	case strings.ContainsFunc(apiToken(), unicode.IsControl):
		return nil, errors.New(tokenVariable + " has a line break or another control character in it")
	}
	return worker, nil
}

// connect returns the Worker that the environment names, or else local Docker.
func connect(ctx context.Context) (place.Place, error) {
	if usesWorker() {
		worker, err := connectWorker()
		return place.Worker{API: worker}, err
	}
	engine, err := docker.Connect(ctx)
	return &place.Docker{Engine: engine}, err
}

// connected runs a command's work at the place, interruptibly.
func connected(work func(context.Context, place.Place) error) error {
	return interruptibly(func(ctx context.Context) error {
		where, err := connect(ctx)
		if err != nil {
			return err
		}
		return work(ctx, where)
	})
}
