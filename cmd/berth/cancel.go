package main

import (
	"context"

	"github.com/berth-run/berth/cmd/berth/internal/terminal"
	"github.com/berth-run/berth/cmd/berth/internal/threads"
	"github.com/berth-run/berth/container/host"
	"github.com/berth-run/berth/harness/event"
)

type cancelCommand struct {
	threadArgument
	JSON bool `help:"Print the run's record."`
}

func (c *cancelCommand) Run() error {
	return onLatestRun(c.Thread, func(ctx context.Context, t *threads.Thread, run *event.Record) (err error) {
		wasRunning := run.Status == event.Running && t.Container.State != host.Asleep
		if wasRunning {
			if *run, err = t.Container.Client.Cancel(ctx, run.RunID); err != nil {
				return err
			}
		}
		switch {
		case c.JSON:
			terminal.PrintJSON(run)
		case wasRunning && run.Status == event.Aborted:
			terminal.Sayf("Cancelled. The container is kept; berth attach %s shows what was done.", t.QuotedID())
		default:
			terminal.Sayf("The latest run had ended already, as %s.", run.Status)
		}
		return nil
	})
}
