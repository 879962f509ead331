package threads

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/parallel"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness/event"
)

// discardTimeout bounds the removal at the end of a command, which an interrupt does not end.
const discardTimeout = 2 * time.Minute

// StopOptions say how to stop a thread.
type StopOptions struct {
	// Sleep keeps the container's files and its agent's session.
	Sleep bool
	// Discard skips saving the changes of a run that nobody has followed to its end.
	Discard bool
	// MayBeGone accepts a thread that has neither a container nor a record of one.
	MayBeGone bool
}

// An Ending says what Stop did with the container.
type Ending int

const (
	// NotStopped comes with an error.
	NotStopped Ending = iota
	// Removed means that the container and its record are gone.
	Removed
	// PutToSleep means that the container keeps its files.
	PutToSleep
	// GoneAlready means that there was no container.
	GoneAlready
	// LeftAlone means that the thread's id now belongs to someone else's container.
	LeftAlone
)

// Stopped says how Stop went, also after an error.
type Stopped struct {
	Ending Ending
	// Rescued are the changes of a run that nobody had followed to its end, or nil.
	Rescued *Changes
}

// Stop removes the container or puts it to sleep. It waits for a command that is starting or filling it.
func (t *Thread) Stop(ctx context.Context, options StopOptions) (stopped Stopped, err error) {
	wasRecorded := t.Record.Container != nil
	err = t.Hold(ctx, func(h Held) (err error) {
		stopped, err = h.stop(ctx, options, wasRecorded)
		return err
	})
	return stopped, err
}

func (h Held) stop(ctx context.Context, options StopOptions, wasRecorded bool) (stopped Stopped, err error) {
	stale, err := h.reconcile(ctx)
	switch {
	case err != nil:
		return stopped, fmt.Errorf("thread %s: %w", h.ID(), err)
	case h.Container != nil && (stale || wasRecorded && h.Record.Container == nil):
		return Stopped{Ending: LeftAlone}, nil
	case h.Container == nil && (wasRecorded || options.MayBeGone) && !options.Sleep:
		return Stopped{Ending: GoneAlready}, nil
	case h.Container == nil:
		return stopped, h.errMissing()
	case options.Sleep:
		if err := h.sleep(ctx); err != nil {
			return stopped, err
		}
		return Stopped{Ending: PutToSleep}, nil
	case !options.Discard:
		if stopped.Rescued, err = h.rescue(ctx); err != nil {
			return stopped, fmt.Errorf("thread %s is kept, since its agent's changes could not be fetched: %w\n"+
				"berth cp reaches them, and berth stop --discard %s removes it anyway", h.ID(), err, h.QuotedID())
		}
	}
	if err := h.remove(ctx); err != nil {
		return stopped, err
	}
	stopped.Ending = Removed
	return stopped, nil
}

// rescue ends a run that nobody has followed to its end, and saves its changes, which are nowhere
// but in the container. It returns nil if there is no such run.
func (h Held) rescue(ctx context.Context) (*Changes, error) {
	record := h.Record.Container
	runID := h.Record.Unanswered
	if record == nil || runID == "" || runID == record.AppliedRunID {
		return nil, nil
	}
	if err := h.endRun(ctx, runID); err != nil {
		return nil, err
	}
	project, err := checkout.Find(ctx, h.Record.Workdir)
	if err != nil { // the container outlives its checkout
		project = checkout.Checkout{Top: record.Project}
	}
	changes := h.newChanges(project, runID)
	switch err := h.take(ctx, changes); {
	case err == nil:
		return changes, nil
	case client.Declined(err) && !h.mayHaveUsedTools(ctx, runID):
		return nil, nil
	default:
		return nil, err
	}
}

func (t *Thread) endRun(ctx context.Context, runID string) error {
	if err := t.reachRuns(ctx); err != nil {
		return err
	}
	run, err := t.Container.Client.Record(ctx, runID)
	if err == nil && run.Status == event.Running {
		_, err = t.Container.Client.Cancel(ctx, runID)
	}
	return err
}

func (t *Thread) mayHaveUsedTools(ctx context.Context, runID string) bool {
	for e, err := range t.Container.Client.Events(ctx, runID, -1) {
		if err != nil || e.Type == event.ToolCallStart {
			return true
		}
	}
	return false
}

// sleep is refused during a run.
func (h Held) sleep(ctx context.Context) error {
	run, err := h.PeekRun(ctx)
	if err != nil {
		return err
	}
	if run != nil && run.Status == event.Running {
		return h.errRunning()
	}
	if err := h.Host.Sleep(ctx, h.Container); err != nil {
		return fmt.Errorf("thread %s could not be put to sleep: %w", h.ID(), err)
	}
	if h.Record.Container == nil {
		return nil
	}
	h.Record.Container.State = h.Container.State
	return h.Record.Save()
}

// Discard removes those of the threads' containers that this command has made, even if interrupted has
// ended. SplitLeftovers finds an error for each container that stays.
func Discard(interrupted context.Context, threads ...*Thread) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(interrupted), discardTimeout)
	defer cancel()
	return errors.Join(parallel.Each(threads, func(t *Thread) error {
		if !t.created {
			return nil
		}
		err := t.HoldIfPresent(ctx, nil, func(h Held) error {
			h.Record.Container.Disposable = true // for berth cleanup, if this fails
			return errors.Join(h.Record.Save(), h.remove(ctx))
		})
		if err != nil {
			return leftoverError{err}
		}
		return nil
	})...)
}

// RemoveThreadless removes the host's containers that belong to no thread, which a killed berth image check leaves.
func (f Finder) RemoveThreadless(ctx context.Context) error {
	if !f.Host.Supports().List {
		return nil
	}
	containers, err := f.Host.List(ctx)
	for _, container := range containers {
		if container.ThreadID == "" {
			err = errors.Join(err, f.Host.Remove(ctx, container))
		}
	}
	return err
}

// Forget drops the record of a thread's container without asking any host. It returns the address of
// the host that the record named.
func Forget(ctx context.Context, id string) (hostAddress string, err error) {
	record, err := records.Open(id, "")
	if err != nil {
		return "", err
	}
	err = record.Hold(ctx, func() error {
		if record.Container == nil {
			return fmt.Errorf("there is no record of a container of thread %s", id)
		}
		hostAddress = record.Container.Host
		return record.DropContainer()
	})
	return hostAddress, err
}
