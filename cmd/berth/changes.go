package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/atomicfile"
)

var errConflict = errors.New("the patch does not apply")

// takeChanges shows what is new since the last apply, and applies it or leaves it as a patch
// file. The half-done work of a run that did not complete is never applied.
func (c *containerRun) takeChanges(ctx context.Context, completed bool) error {
	if saved := c.thread.SavedRunID; saved != "" && c.project.Has(ctx, c.patchFile(saved)) { // the user applied it by hand
		c.thread.AppliedRunID, c.thread.SavedRunID = saved, ""
		if err := c.thread.Save(); err != nil {
			return err
		}
	}
	patch, err := c.container.Client.Patch(ctx, c.request.RunID, c.thread.AppliedRunID)
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Code == string(harness.PatchUnavailable) && !c.usedTools {
		return nil
	} else if err != nil {
		return err
	}
	defer patch.Close()
	path := c.patchFile(c.request.RunID)
	if err := atomicfile.Write(path, patch, 0o600); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() == 0 {
		return errors.Join(err, os.Remove(path))
	}
	c.thread.SavedRunID = c.request.RunID
	if err := c.thread.Save(); err != nil {
		return err
	}
	if !c.JSON {
		render.Diff(os.Stderr, file)
	}
	if !c.Apply || !completed {
		say("The changes are saved. Apply them with: git " + render.ShellWords(append(c.project.ApplyOptions(), "apply", path)))
		return nil
	}
	if err := c.project.Apply(ctx, path); err != nil {
		say(fmt.Sprintf("Nothing was applied:\n%v\nThe changes are saved in %s", err, path))
		return errConflict
	}
	say("Applied to " + c.project.Top + ".")
	c.thread.AppliedRunID, c.thread.SavedRunID = c.request.RunID, ""
	return errors.Join(c.thread.Save(), os.Remove(path))
}

func (c *containerRun) patchFile(runID string) string {
	return filepath.Join(c.thread.Dir, runID[:min(len(runID), 8)]+".patch")
}
