package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/place"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/harness/event"
)

// threadArgument is shared by the commands that take one thread.
type threadArgument struct {
	Thread string `arg:"" optional:"" help:"The thread. The default is the current project's only one."`
}

// inRun runs a command's work on a thread's latest run.
func inRun(threadID string, work func(context.Context, *site, *event.Record) error) error {
	return inSite(threadID, func(ctx context.Context, s *site) error {
		if s.box.Client == nil {
			if err := s.wake(ctx); err != nil {
				return err
			}
		}
		run, err := s.latestRun(ctx)
		if err != nil || run == nil {
			return cmp.Or(err, fmt.Errorf("thread %s has had no run", s.thread.ID))
		}
		return work(ctx, s, run)
	})
}

type attachCommand struct {
	threadArgument
	Apply bool `help:"Apply the agent's changes to the checkout, if the run completes."`
	JSON  bool `help:"Print the run's events as NDJSON."`
}

func (c *attachCommand) Run() error {
	return inRun(c.Thread, func(ctx context.Context, s *site, run *event.Record) error {
		s.quiet = c.JSON
		if c.Apply && s.thread.Container == nil {
			return s.notOurs()
		}
		v := &viewer{
			berthd:   s.box.Client,
			thread:   s.thread,
			runID:    run.RunID,
			view:     newView(c.JSON, "detaches"),
			user:     openTerminal(),
			onlooker: true,
			past:     run.LastSeq,
		}
		if err := v.follow(ctx); err != nil || s.thread.Container == nil {
			return cmp.Or(err, v.outcome())
		}
		err := s.collect(ctx, run.RunID, v.usedTools, c.Apply && v.outcome() == nil)
		if errors.Is(err, records.ErrBusy) && !c.Apply { // the command that started the run takes its changes
			err = nil
		} else if _, said := errors.AsType[exitCode](err); err != nil && !said {
			say("berth: the agent's changes could not be fetched: " + err.Error())
			err = exitFailed
		}
		return cmp.Or(v.outcome(), err)
	})
}

func (s *site) notOurs() error {
	return fmt.Errorf("thread %s was not started from a checkout of yours, so there is none to apply it to", s.thread.ID)
}

// collect delivers the changes of a run that this command did not start.
func (s *site) collect(ctx context.Context, runID string, usedTools, apply bool) error {
	leave, err := s.thread.Occupy()
	if err != nil {
		return err
	}
	defer leave()
	// The thread may have moved on while the run was being shown.
	if err := s.require(ctx); err != nil {
		return err
	}
	if latest := s.record().LastRunID; len(s.box.Runs) > 0 && s.box.Runs[0].RunID != runID || len(s.box.Runs) == 0 && latest != runID {
		return fmt.Errorf("thread %s is %w", s.thread.ID, records.ErrBusy)
	}
	project, err := checkout.Find(ctx, s.thread.Workdir)
	if err != nil {
		return err
	}
	taken, err := s.takeChanges(ctx, project, runID, usedTools)
	if err != nil {
		return err
	}
	if apply && taken.patch.Files == 0 {
		s.hint("There is nothing to apply.")
	}
	return taken.deliver(ctx, apply)
}

type applyCommand struct{ threadArgument }

func (c *applyCommand) Run() error {
	return inRun(c.Thread, func(ctx context.Context, s *site, run *event.Record) error {
		if s.thread.Container == nil {
			return s.notOurs()
		} else if run.Status == event.Running {
			return fmt.Errorf("thread %s has a run in progress; berth attach --apply %s waits for it", s.thread.ID, s.word())
		}
		return s.collect(ctx, run.RunID, true, true)
	})
}

type cancelCommand struct {
	threadArgument
	JSON bool `help:"Print the run's record."`
}

func (c *cancelCommand) Run() error {
	return inRun(c.Thread, func(ctx context.Context, s *site, run *event.Record) (err error) {
		wasRunning := run.Status == event.Running && s.box.State != place.Asleep
		if wasRunning {
			if *run, err = s.box.Client.Cancel(ctx, run.RunID); err != nil {
				return err
			}
		}
		switch {
		case c.JSON:
			printJSON(run)
		case wasRunning && run.Status == event.Aborted:
			say("Cancelled. The container is kept; berth attach " + s.word() + " shows what was done.")
		default:
			say(fmt.Sprintf("The latest run had ended already, as %s.", run.Status))
		}
		return nil
	})
}
