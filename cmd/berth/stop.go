package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/place"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness/event"
)

type stopCommand struct {
	Threads []string `arg:"" optional:"" help:"The threads. The default is the current project's only one."`
	All     bool     `help:"Every container that berth has started here, but no snapshot."`
	Sleep   bool     `xor:"how" help:"Keep its files and its agent's session. The next command wakes it."`
	Discard bool     `xor:"how" help:"Do not first save the changes of a detached run as a patch."`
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
		err = forEach(sites, func(_ int, s *site) error {
			return s.stop(ctx, stopping{sleep: c.Sleep, discard: c.Discard, mayBeGone: c.All})
		})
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

// stopping says how to stop. With mayBeGone it is no error if another command has done so meanwhile.
type stopping struct{ sleep, discard, mayBeGone bool }

// stop waits for a command that is starting or filling the container.
func (s *site) stop(ctx context.Context, how stopping) error {
	recorded := s.thread.Container != nil
	return s.thread.Hold(ctx, func() error {
		stale, err := s.locate(ctx)
		switch {
		case err != nil:
			return fmt.Errorf("thread %s: %w", s.thread.ID, err)
		case s.box != nil && (stale || recorded && s.thread.Container == nil):
			say(s.replaced().Error() + ". That one is left alone.")
			return nil
		case s.box == nil && (recorded || how.mayBeGone) && !how.sleep:
			say("Thread " + s.word() + " was gone already.")
			return nil
		case s.box == nil:
			return s.missing()
		case how.sleep:
			return s.sleep(ctx)
		case !how.discard:
			if err := s.rescue(ctx); err != nil {
				return fmt.Errorf(
					"thread %s is kept, since its agent's changes could not be fetched: %w\nberth cp reaches them, and berth stop --discard %s removes it anyway",
					s.thread.ID,
					err,
					s.word(),
				)
			}
		}
		if err := s.remove(ctx); err != nil {
			return err
		}
		say("Removed " + s.word() + ".")
		return nil
	})
}

// rescue ends a run that nobody has followed to its end, and saves its changes, which are nowhere
// but in the container. It is for a thread that is held.
func (s *site) rescue(ctx context.Context) error {
	record, runID := s.thread.Container, s.thread.Unanswered
	if record == nil || runID == "" || runID == record.AppliedRunID {
		return nil
	}
	if s.box.Client == nil {
		if err := s.wake(ctx); err != nil {
			return err
		}
	}
	if run, err := s.box.Client.Record(ctx, runID); err != nil {
		return err
	} else if run.Status == event.Running {
		if _, err := s.box.Client.Cancel(ctx, runID); err != nil {
			return err
		}
	}
	project, err := checkout.Find(ctx, s.thread.Workdir)
	if err != nil { // the container outlives its checkout
		project = checkout.Checkout{Top: record.Project}
	}
	taken := &changes{site: s, project: project, runID: runID}
	if err := taken.take(ctx, record); err == nil {
		return taken.settle(ctx, false)
	} else if !client.Declined(err) || s.mayHaveUsedTools(ctx, runID) {
		return err
	}
	return nil
}

func (s *site) mayHaveUsedTools(ctx context.Context, runID string) bool {
	for e, err := range s.box.Client.Events(ctx, runID, -1) {
		if err != nil || e.Type == event.ToolCallStart {
			return true
		}
	}
	return false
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
