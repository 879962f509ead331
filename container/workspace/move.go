package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/archive"
)

// claim makes sure that the job's directory exists and is the agent's.
func (m *Manager) claim(ctx context.Context, job *harness.Job) (made bool, err error) {
	p := &preparation{Job: job}
	if p.state, err = loadState(job.StateDir); err != nil {
		return false, err
	}
	return m.makeDir(ctx, p)
}

// Pack implements harness.Workspaces.
func (m *Manager) Pack(ctx context.Context, job *harness.Job, to *archive.Writer, name string) error {
	if _, err := m.claim(ctx, job); err != nil {
		return err
	}
	return harness.AgentFiles{Dir: job.Dir, User: job.User}.Pack(to, name)
}

// Unpack implements harness.Workspaces.
func (m *Manager) Unpack(ctx context.Context, job *harness.Job, from *archive.Reader, name string, replace bool) error {
	if !replace && !isEmpty(job.Dir) {
		return harness.Refuse(harness.WorkdirInUse, "the thread works in %s, which has files; pass replace=true to replace them", job.Dir)
	}
	if _, err := loadState(job.StateDir); err != nil {
		return fmt.Errorf("%w: %s", archive.ErrInvalid, err.Error())
	}
	made, err := m.claim(ctx, job)
	if err != nil {
		return err
	}
	err = job.User.Do(func() error { return from.InstallLast(name, job.Dir, archive.Replace) })
	if err != nil && made {
		_ = os.Remove(job.Dir) // it is still empty
	}
	return err
}

// Remove implements harness.Workspaces. A thread whose first run failed early has no workdir on record.
func (m *Manager) Remove(name, workdir string) error {
	if own := filepath.Join(m.Root, name); workdir == own || workdir == "" {
		return archive.RemoveAll(own)
	}
	return nil
}
