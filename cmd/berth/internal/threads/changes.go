package threads

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/internal/atomicfile"
	"github.com/berth-run/berth/internal/idname"
)

// Changes are what an agent has done since the last apply, up to the end of a run.
type Changes struct {
	Project checkout.Checkout
	// Patch has no files if there are no changes. Otherwise all of it is saved at Path.
	Patch render.Patch
	Path  string
	// Whole is set if the container could not tell what was applied before, so that the patch has
	// all of the thread's work.
	Whole bool

	thread *Thread
	runID  string
}

// PatchPath returns where the changes of a run are saved.
func (t *Thread) PatchPath(runID string) string {
	name := idname.Of(runID) // a Worker's app may choose any id
	return filepath.Join(t.Record.Dir, name[len(name)-8:]+".patch")
}

func (t *Thread) newChanges(project checkout.Checkout, runID string) *Changes {
	return &Changes{Project: project, Path: t.PatchPath(runID), thread: t, runID: runID}
}

// TakeChanges saves a run's changes as a patch file. If the agent used no tool, it is no error that
// the container has no patch for the run.
func (t *Thread) TakeChanges(ctx context.Context, project checkout.Checkout, runID string, usedTools bool) (*Changes, error) {
	c := t.newChanges(project, runID)
	err := t.HoldIfPresent(ctx, errors.New("another command has removed the container"), func(h Held) error {
		return h.take(ctx, c)
	})
	if err != nil && (usedTools || !client.Declined(err)) {
		return nil, err
	}
	return c, nil
}

// CollectChanges is TakeChanges for a run that another command started. The error is records.ErrBusy if
// another command is running the thread, or if the thread has had a later run. The caller calls leave
// once it has dealt with the changes, unless there is an error.
func (t *Thread) CollectChanges(ctx context.Context, runID string, usedTools bool) (c *Changes, leave func(), err error) {
	leave, err = t.Record.Occupy()
	if err != nil {
		return nil, nil, err
	}
	if c, err = t.takeIfLatest(ctx, runID, usedTools); err != nil {
		leave()
		return nil, nil, err
	}
	return c, leave, nil
}

func (t *Thread) takeIfLatest(ctx context.Context, runID string, usedTools bool) (*Changes, error) {
	if err := t.require(ctx); err != nil {
		return nil, err
	}
	latest := t.Known().LastRunID
	if run := t.Container.LatestRun; run != nil {
		latest = run.RunID
	}
	if latest != runID {
		return nil, fmt.Errorf("thread %s is %w", t.ID(), records.ErrBusy)
	}
	project, err := checkout.Find(ctx, t.Record.Workdir)
	if err != nil {
		return nil, err
	}
	return t.TakeChanges(ctx, project, runID, usedTools)
}

// take fills in c, and fetches the patch unless it is saved already.
func (h Held) take(ctx context.Context, c *Changes) error {
	record := h.Record.Container
	if err := h.noteAppliedByHand(ctx, c.Project); err != nil || record.AppliedRunID == c.runID {
		return err
	}
	if _, err := os.Stat(c.Path); err != nil || record.SavedRunID != c.runID {
		if err := h.fetch(ctx, c); err != nil {
			return err
		}
	}
	file, err := os.Open(c.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	c.Patch = render.ReadPatch(file)
	record.SavedRunID = c.runID
	if c.Patch.Files == 0 {
		record.SavedRunID = ""
		err = os.Remove(c.Path)
	}
	return errors.Join(err, h.Record.Save())
}

func (h Held) fetch(ctx context.Context, c *Changes) error {
	record := h.Record.Container
	if record.Synced || record.AppliedRunID != "" || h.Container.Client == nil {
		if err := h.Wake(ctx); err != nil {
			return err
		}
	}
	patch, err := h.Container.Client.Patch(ctx, c.runID, record.AppliedRunID)
	if record.AppliedRunID != "" && client.Declined(err) {
		// The container may have woken from a save that is older than the run which was applied.
		patch, err = h.Container.Client.Patch(ctx, c.runID, "")
		c.Whole = err == nil
	}
	if err != nil {
		return err
	}
	defer patch.Close()
	if !record.Synced {
		return atomicfile.Write(c.Path, patch, 0o600)
	}
	offered, offering := io.Pipe()
	defer offered.Close()
	go func() { offering.CloseWithError(h.syncer(c.Project).Offer(ctx, patch, offering)) }()
	return atomicfile.Write(c.Path, offered, 0o600)
}

// noteAppliedByHand counts the saved patch as applied if the checkout has its changes.
func (h Held) noteAppliedByHand(ctx context.Context, project checkout.Checkout) error {
	if saved := h.Record.Container.SavedRunID; saved != "" && project.Has(ctx, h.PatchPath(saved)) {
		return h.noteApplied(project)
	}
	return nil
}

func (h Held) noteApplied(project checkout.Checkout) error {
	record := h.Record.Container
	if record.Synced {
		if err := h.syncer(project).Applied(); err != nil {
			return err
		}
	}
	record.AppliedRunID = record.SavedRunID
	record.SavedRunID = ""
	return h.Record.Save()
}

// A ConflictError says why git could not apply a patch. The checkout is unchanged, and the patch stays saved.
type ConflictError struct{ error }

// Apply applies the patch to the checkout, wholly or not at all. An error beside applied means that
// the apply could not be recorded.
func (c *Changes) Apply(ctx context.Context) (applied bool, err error) {
	err = c.thread.Hold(ctx, func(h Held) error {
		if err := c.Project.Apply(ctx, c.Path); err != nil {
			return ConflictError{err}
		}
		applied = true
		err := os.Remove(c.Path)
		if record := h.Record.Container; record != nil && record.SavedRunID == c.runID {
			err = errors.Join(err, h.noteApplied(c.Project))
		}
		return err
	})
	return applied, err
}
