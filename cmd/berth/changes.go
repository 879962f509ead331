package main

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

// changes are what an agent has done since the last apply, up to the end of a run.
type changes struct {
	*site
	project checkout.Checkout
	runID   string
	// patch has no files if there are none. Otherwise it is saved.
	patch render.Patch
}

func (s *site) patchFile(runID string) string {
	name := idname.Of(runID) // a Worker's app may choose any id
	return filepath.Join(s.thread.Dir, name[len(name)-8:]+".patch")
}

// takeChanges saves a run's changes as a patch file. If the agent used no tool, there need be none.
func (s *site) takeChanges(ctx context.Context, project checkout.Checkout, runID string, usedTools bool) (*changes, error) {
	c := &changes{site: s, project: project, runID: runID}
	err := errors.New("another command has removed the container")
	held := s.change(ctx, func(record *records.Container) error {
		if err = c.take(ctx, record); client.Declined(err) && !usedTools {
			err = nil
		}
		return nil
	})
	return c, errors.Join(held, err)
}

func (c *changes) take(ctx context.Context, record *records.Container) error {
	if err := c.noteAppliedByHand(ctx, c.project); err != nil || record.AppliedRunID == c.runID {
		return err
	}
	path := c.patchFile(c.runID)
	if _, err := os.Stat(path); err != nil || record.SavedRunID != c.runID {
		if err := c.fetch(ctx, record, path); err != nil {
			return err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	c.patch = render.ReadPatch(file)
	record.SavedRunID = c.runID
	if c.patch.Files == 0 {
		record.SavedRunID = ""
		err = os.Remove(path)
	}
	return errors.Join(err, c.thread.Save())
}

func (c *changes) fetch(ctx context.Context, record *records.Container, path string) error {
	if record.Synced || record.AppliedRunID != "" || c.box.Client == nil {
		if err := c.wake(ctx); err != nil {
			return err
		}
	}
	patch, err := c.box.Client.Patch(ctx, c.runID, record.AppliedRunID)
	if record.AppliedRunID != "" && client.Declined(err) {
		// It may have woken from a save that is older than the run which was applied.
		if patch, err = c.box.Client.Patch(ctx, c.runID, ""); err == nil {
			say("The container cannot tell what was applied before, so this is all of the thread's work.")
		}
	}
	if err != nil {
		return err
	}
	defer patch.Close()
	if !record.Synced {
		return atomicfile.Write(path, patch, 0o600)
	}
	offered, offering := io.Pipe()
	defer offered.Close()
	go func() { offering.CloseWithError(c.syncer(c.project).Offer(ctx, patch, offering)) }()
	return atomicfile.Write(path, offered, 0o600)
}

// noteAppliedByHand is for a thread that is held.
func (s *site) noteAppliedByHand(ctx context.Context, project checkout.Checkout) error {
	if saved := s.thread.Container.SavedRunID; saved != "" && project.Has(ctx, s.patchFile(saved)) {
		return s.noteApplied(project)
	}
	return nil
}

func (s *site) noteApplied(project checkout.Checkout) error {
	record := s.thread.Container
	if record.Synced {
		if err := s.syncer(project).Applied(); err != nil {
			return err
		}
	}
	record.AppliedRunID = record.SavedRunID
	record.SavedRunID = ""
	return s.thread.Save()
}

// deliver shows the changes, and applies them or says how to.
func (c *changes) deliver(ctx context.Context, apply bool) error {
	if c.patch.Files > 0 && !c.quiet {
		c.patch.Show(os.Stderr)
	}
	return c.settle(ctx, apply)
}

func (c *changes) settle(ctx context.Context, apply bool) error {
	path := c.patchFile(c.runID)
	if c.patch.Files == 0 {
		return nil
	} else if !apply {
		say("The changes are saved. Apply them with: git " + render.ShellWords(append(c.project.ApplyOptions(), "apply", path)))
		return nil
	}
	return c.thread.Hold(ctx, func() error {
		if err := c.project.Apply(ctx, path); err != nil {
			say(fmt.Sprintf("Nothing was applied:\n%v\nThe changes are saved in %s", err, path))
			return exitConflict
		}
		say("Applied to " + c.project.Top + ".")
		err := os.Remove(path)
		if record := c.thread.Container; record != nil && record.SavedRunID == c.runID {
			err = errors.Join(err, c.noteApplied(c.project))
		}
		if err != nil {
			say("berth: the thread could not be saved: " + err.Error())
			return exitFailed
		}
		return nil
	})
}
