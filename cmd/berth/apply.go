package main

import (
	"context"
	"fmt"

	"github.com/berth-run/berth/cmd/berth/internal/report"
	"github.com/berth-run/berth/cmd/berth/internal/threads"
	"github.com/berth-run/berth/harness/event"
)

type applyCommand struct{ threadArgument }

func (c *applyCommand) Run() error {
	return onLatestRun(c.Thread, func(ctx context.Context, t *threads.Thread, run *event.Record) error {
		switch {
		case t.Record.Container == nil:
			return errNoCheckout(t)
		case run.Status == event.Running:
			return fmt.Errorf("thread %s has a run in progress; berth attach --apply %s waits for it", t.ID(), t.QuotedID())
		}
		return delivery{runID: run.RunID, usedTools: true, apply: true}.make(ctx, t)
	})
}

func errNoCheckout(t *threads.Thread) error {
	return fmt.Errorf("thread %s was not started from a checkout of yours, so there is none to apply it to", t.ID())
}

// A delivery hands the user the changes of a run that another command started.
type delivery struct {
	notes            report.Notes
	runID            string
	usedTools, apply bool
}

func (d delivery) make(ctx context.Context, t *threads.Thread) error {
	changes, leave, err := t.CollectChanges(ctx, d.runID, d.usedTools)
	if err != nil {
		return err
	}
	defer leave()
	report.Fetched(changes)
	if d.apply && changes.Patch.Files == 0 {
		d.notes.Hint("There is nothing to apply.")
	}
	return d.notes.Deliver(ctx, changes, d.apply)
}
