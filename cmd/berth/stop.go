package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-run/berth/cmd/berth/internal/place"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/harness/event"
)

type stopCommand struct {
	Threads []string `arg:"" optional:"" help:"The threads. The default is the current project's only one."`
	All     bool     `help:"Every container that berth has started here, but no snapshot."`
	Sleep   bool     `xor:"how" help:"Keep its files and its agent's session. The next command wakes it."`
	Forget  bool     `xor:"how" help:"Only drop the record, as for a Worker that no longer exists."`
}

func (c *stopCommand) Run() error {
	if c.All && len(c.Threads) > 0 {
		return errors.New("give either --all or threads")
	} else if c.Forget {
		return c.forget()
	}
	return connected(func(ctx context.Context, where place.Place) error {
		sites, err := c.choose(ctx, where)
		if err != nil {
			return err
		}
		err = forEach(sites, func(_ int, s *site) error { return s.stop(ctx, c.Sleep, c.All) })
		if engine, isDocker := where.(*place.Docker); isDocker && c.All && !c.Sleep {
			err = errors.Join(err, removeChecks(ctx, engine))
		}
		return failed(err)
	})
}

func (c *stopCommand) choose(ctx context.Context, where place.Place) (sites []*site, err error) {
	if c.All {
		sites, err = survey(ctx, where)
		return slices.DeleteFunc(sites, func(s *site) bool { return s.record().Guest || s.record().SnapshotOf != "" }), err
	}
	if len(c.Threads) == 0 {
		c.Threads = []string{""}
	}
	for _, thread := range slices.Compact(slices.Sorted(slices.Values(c.Threads))) {
		s, err := chooseSite(ctx, where, thread)
		if err != nil {
			return nil, err
		}
		sites = append(sites, s)
	}
	return sites, nil
}

// stop waits for a command that is starting or filling the container. With mayBeGone it is no
// error if another command has stopped it meanwhile.
func (s *site) stop(ctx context.Context, sleep, mayBeGone bool) error {
	recorded := s.thread.Container != nil
	return s.thread.Hold(ctx, func() error {
		stale, err := s.locate(ctx)
		switch {
		case err != nil:
			return fmt.Errorf("thread %s: %w", s.thread.ID, err)
		case s.box != nil && (stale || recorded && s.thread.Container == nil):
			say(s.replaced().Error() + ". That one is left alone.")
			return nil
		case s.box == nil && (recorded || mayBeGone) && !sleep:
			say("Thread " + s.word() + " was gone already.")
			return nil
		case s.box == nil:
			return s.missing()
		case sleep:
			return s.sleep(ctx)
		}
		if err := s.remove(ctx); err != nil {
			return err
		}
		say("Removed " + s.word() + ".")
		return nil
	})
}

// sleep is for a thread that is held.
func (s *site) sleep(ctx context.Context) error {
	if run, err := s.peekRun(ctx); err != nil {
		return err
	} else if run != nil && run.Status == event.Running {
		return s.busy()
	}
	if err := s.place.Sleep(ctx, s.box); err != nil {
		return fmt.Errorf("thread %s could not be put to sleep: %w", s.thread.ID, err)
	}
	s.hint("Thread " + s.word() + " is asleep.")
	if s.thread.Container == nil {
		return nil
	}
	s.thread.Container.State = s.box.State
	return s.thread.Save()
}

// removeChecks removes the containers that are no thread's, which a killed berth image check leaves.
func removeChecks(ctx context.Context, engine *place.Docker) error {
	boxes, err := engine.List(ctx)
	for _, box := range boxes {
		if box.ThreadID == "" {
			err = errors.Join(err, engine.Remove(ctx, box))
		}
	}
	return err
}

func (c *stopCommand) forget() error {
	if len(c.Threads) == 0 {
		return errors.New("--forget needs the threads by name")
	}
	return interruptibly(func(ctx context.Context) error {
		return forEach(c.Threads, func(_ int, id string) error {
			thread, err := records.Open(id, "")
			if err != nil {
				return err
			}
			return thread.Hold(ctx, func() error {
				if thread.Container == nil {
					return fmt.Errorf("there is no record of a container of thread %s", id)
				}
				say(fmt.Sprintf("Forgot the container of %s. If it is still at %s, it stays.", id, thread.Container.Place))
				return thread.DropContainer()
			})
		})
	})
}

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
			if err == nil {
				defer leave()
				waiting, cancel := context.WithTimeoutCause(ctx, refreshPatience, records.ErrBusy)
				defer cancel()
				err = s.thread.Hold(waiting, func() error { return c.clean(ctx, s) })
			}
			if errors.Is(err, records.ErrBusy) {
				return nil
			}
			return err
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
		action, reason, act = "remove", "the command that started it did not remove it", func() error { return s.remove(ctx) }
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
