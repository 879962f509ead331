package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth-run/berth/cmd/berth/internal/place"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/render"
)

type cleanupCommand struct {
	DryRun bool `help:"Say what would be done, and change nothing."`
	JSON   bool `help:"Print a JSON object for each."`
}

// Run never removes a container that was kept, that has had a run whose changes were not
// fetched, or that a command is using.
func (c *cleanupCommand) Run() error {
	return connected(func(ctx context.Context, where place.Place) error {
		sites, err := survey(ctx, where)
		if err != nil {
			return err
		}
		return failed(forEach(sites, func(_ int, s *site) error {
			leave, err := s.thread.Occupy()
			if errors.Is(err, records.ErrBusy) {
				return nil
			} else if err != nil {
				return err
			}
			defer leave()
			return s.holdUnlessBusy(ctx, func() error { return c.clean(ctx, s) })
		}))
	})
}

func (c *cleanupCommand) clean(ctx context.Context, s *site) error {
	if s.thread.Container == nil {
		return nil
	}
	stale, err := s.look(ctx)
	if err != nil {
		return fmt.Errorf("thread %s: %w", s.thread.ID, err)
	}
	action, reason, act := "forget", "its container is gone", s.thread.DropContainer
	if !stale && !s.thread.Container.Disposable {
		return nil
	} else if !stale {
		action = "remove"
		reason = "the command that started it did not remove it"
		act = func() error { return s.remove(ctx) }
	}
	verb := "would " + action
	if !c.DryRun {
		if err := act(); err != nil {
			return err
		}
		verb = map[string]string{"forget": "forgot", "remove": "removed"}[action]
	}
	if c.JSON {
		printJSON(map[string]any{"threadId": s.thread.ID, "action": action, "reason": reason, "done": !c.DryRun})
	} else {
		fmt.Println(render.Inert(fmt.Sprintf("%s %s: %s", verb, s.word(), reason)))
	}
	return nil
}
