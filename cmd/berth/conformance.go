package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/berth-run/berth/cmd/berth/internal/conformance"
	"github.com/berth-run/berth/container/client"
)

type conformanceCommand struct {
	URL     string `arg:"" help:"A berthd, whose token is in BERTH_TOKEN, or a Worker, whose token is in BERTH_API_TOKEN."`
	Turn    bool   `help:"Also run a real agent once, which calls the model with the server's key."`
	Harness string `placeholder:"NAME" help:"The agent for --turn."`
	Model   string `placeholder:"NAME" help:"Its model."`
	JSON    bool   `help:"Print one JSON object for each check."`
}

func (c *conformanceCommand) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal does not wait for the clean-up
	f := &findings{json: c.JSON}
	options := conformance.Options{URL: c.URL, Token: tokenFor, Turn: c.Turn, Harness: c.Harness, Model: c.Model}
	err := conformance.Run(ctx, options, func(result conformance.Result) {
		switch _, unchecked := errors.AsType[conformance.Unchecked](result.Err); {
		case result.Err == nil:
			f.add(levelOK, result.Area, result.Claim, "")
		case unchecked:
			f.add(levelWarning, result.Area, fmt.Sprintf("%s\nNot checked: %v", result.Claim, result.Err), "")
		default:
			f.add(levelFailed, result.Area, fmt.Sprintf("%s\n%v", result.Claim, result.Err), "")
		}
	})
	if err != nil {
		return err
	}
	return f.outcome()
}

// tokenFor gives a Worker's token to no other Worker than the one that it is configured for.
func tokenFor(isWorker bool, url string) (string, error) {
	variable := "BERTH_TOKEN"
	token := strings.TrimSpace(os.Getenv("BERTH_TOKEN"))
	if isWorker {
		variable = tokenVariable
		token = apiToken()
		if configured, err := client.NewWorker(os.Getenv(urlVariable), ""); usesWorker() && (err != nil || configured.URL() != url) {
			return "", fmt.Errorf("%s is for the Worker that %s names, which is not %s", tokenVariable, urlVariable, url)
		}
	}
	if token == "" {
		return "", fmt.Errorf("set %s to the token of %s", variable, url)
	}
	return token, nil
}
