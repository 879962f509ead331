package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/thread"
	"github.com/berth-run/berth/internal/agentdir"
	"github.com/berth-run/berth/internal/archive"
)

// Pack implements thread.Workspaces.
func (m *Manager) Pack(ctx context.Context, job *thread.Job, to *archive.Writer, name string) error {
	state, err := loadState(job.StateDir)
	if err != nil {
		return err
	}
	if _, err := m.makeDir(ctx, &preparation{Job: job, state: state}); err != nil {
		return err
	}
	return agentdir.Dir{Path: job.Dir, User: job.User}.Pack(to, name)
}

// Unpack implements thread.Workspaces.
func (m *Manager) Unpack(ctx context.Context, job *thread.Job, from *archive.Reader, name string, replace bool) error {
	if !replace && !isEmpty(job.Dir) {
		return harness.Refuse(harness.WorkdirInUse, "the thread works in %s, which has files; pass replace=true to replace them", job.Dir)
	}
	state, err := loadState(job.StateDir)
	if err != nil {
		return fmt.Errorf("%w: %s", archive.ErrInvalid, err.Error())
	}
	made, err := m.makeDir(ctx, &preparation{Job: job, state: state})
	if err != nil {
		return err
	}
	err = job.User.Do(func() error { return from.InstallLast(name, job.Dir, archive.Replace) })
	if err != nil && made {
		_ = os.Remove(job.Dir) // it is still empty
	}
	return err
}

// Remove implements thread.Workspaces. A thread whose first run failed early has no workdir on record.
func (m *Manager) Remove(name, workdir string) error {
	if own := filepath.Join(m.Root, name); workdir == own || workdir == "" {
		return archive.RemoveAll(own)
	}
	return nil
}
