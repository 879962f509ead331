package main

import (
	"context"

	"github.com/berth-run/berth/cmd/berth/internal/report"
	"github.com/berth-run/berth/cmd/berth/internal/threads"
)

type warmupCommand struct {
	Thread string `arg:"" optional:"" help:"The thread's id. The default is a new one."`
	setupFlags
	JSON bool `help:"Print the thread as berth status does."`
}

func (c *warmupCommand) Run() error {
	return onHost(func(ctx context.Context, finder threads.Finder) error {
		notes := report.Notes{Quiet: c.JSON}
		finder.Observer = notes
		t, err := finder.Open(c.Thread, "")
		if err != nil {
			return err
		}
		plan, err := c.plan(ctx, t)
		if err != nil {
			return err
		}
		plan.Lasting = true
		if _, err := c.prepare(ctx, t, plan, notes, true); err != nil {
			return report.Discard(ctx, err, t)
		}
		report.NewThread(t, c.JSON)
		notes.Hint("Use it with: berth exec -t %s COMMAND, or berth run --thread %[1]s PROMPT. End it with: berth stop %[1]s", t.QuotedID())
		return nil
	})
}
