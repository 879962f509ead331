package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth-run/berth/cmd/berth/internal/parallel"
	"github.com/berth-run/berth/cmd/berth/internal/report"
	"github.com/berth-run/berth/cmd/berth/internal/terminal"
	"github.com/berth-run/berth/cmd/berth/internal/threads"
)

type cleanupCommand struct {
	DryRun bool `help:"Say what would be done, and change nothing."`
	JSON   bool `help:"Print a JSON object for each."`
}

var cleanupWords = map[threads.Cleanup]struct{ action, done, reason string }{
	threads.DropRecord:      {"forget", "forgot", "its container is gone"},
	threads.RemoveContainer: {"remove", "removed", "the command that started it did not remove it"},
}

func (c *cleanupCommand) Run() error {
	return onHost(func(ctx context.Context, finder threads.Finder) error {
		all, err := finder.Survey(ctx)
		if err != nil {
			return err
		}
		errs := parallel.Each(all, func(t *threads.Thread) error { return c.clean(ctx, t) })
		return report.Failed(errors.Join(errs...))
	})
}

func (c *cleanupCommand) clean(ctx context.Context, t *threads.Thread) error {
	cleanup, err := t.CleanUp(ctx, c.DryRun)
	if err != nil || cleanup == threads.Keep {
		return err
	}
	words := cleanupWords[cleanup]
	switch {
	case c.JSON:
		terminal.PrintJSON(map[string]any{"threadId": t.ID(), "action": words.action, "reason": words.reason, "done": !c.DryRun})
	case c.DryRun:
		terminal.Print(fmt.Sprintf("would %s %s: %s", words.action, t.QuotedID(), words.reason))
	default:
		terminal.Print(fmt.Sprintf("%s %s: %s", words.done, t.QuotedID(), words.reason))
	}
	return nil
}
