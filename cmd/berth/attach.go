package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/berth-run/berth/cmd/berth/internal/exit"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/report"
	"github.com/berth-run/berth/cmd/berth/internal/terminal"
	"github.com/berth-run/berth/cmd/berth/internal/threads"
	"github.com/berth-run/berth/cmd/berth/internal/viewer"
	"github.com/berth-run/berth/harness/event"
)

type attachCommand struct {
	threadArgument
	Apply bool `help:"Apply the agent's changes to the checkout, if the run completes."`
	JSON  bool `help:"Print the run's events as NDJSON."`
}

func (c *attachCommand) Run() error { return onLatestRun(c.Thread, c.attach) }

func (c *attachCommand) attach(ctx context.Context, t *threads.Thread, run *event.Record) error {
	notes := report.Notes{Quiet: c.JSON}
	t.Observer = notes
	if c.Apply && t.Record.Container == nil {
		return errNoCheckout(t)
	}
	v := &viewer.Viewer{
		Runs:        t.Container.Client,
		Record:      t.Record,
		RunID:       run.RunID,
		View:        viewer.NewView(c.JSON, "detaches"),
		User:        terminal.Open(),
		Attached:    true,
		ReplayedSeq: run.LastSeq,
	}
	if err := v.Follow(ctx); err != nil || t.Record.Container == nil {
		return cmp.Or(err, v.Outcome())
	}
	delivery := delivery{notes: notes, runID: run.RunID, usedTools: v.UsedTools(), apply: c.Apply && v.Outcome() == nil}
	err := delivery.make(ctx, t)
	if errors.Is(err, records.ErrBusy) && !c.Apply { // the command that started the run takes its changes
		err = nil
	} else if exit.Unreported(err) {
		err = report.Failed(fmt.Errorf("the agent's changes could not be fetched: %w", err))
	}
	return cmp.Or(v.Outcome(), err)
}
