// Package workspace makes threads' directories ready for their agents, and reports what the
// agents change in them.
//
// A workspace belongs to the agent, which may have planted anything in it. So every command
// here, git included, runs as the agent's user, and files are written through agentdir.Dir.
package workspace

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/thread"
)

// A Manager implements thread.Workspaces.
type Manager struct {
	// Root holds the directories of threads that name none.
	Root string
	// StateDir must stay out of every workspace.
	StateDir string
	// SkillsDir holds the skills that the image offers by name.
	SkillsDir string
}

// A preparation is the work for one run.
type preparation struct {
	*thread.Job
	spec  *harness.Workspace
	state *state
}

// Prepare implements thread.Workspaces.
func (m *Manager) Prepare(ctx context.Context, job *thread.Job) (*thread.Prepared, error) {
	p := &preparation{Job: job, spec: &job.Request.Workspace}
	var err error
	if p.state, err = loadState(job.StateDir); err != nil {
		return nil, err
	}
	made, err := m.makeDir(ctx, p)
	if err != nil {
		return nil, err
	}
	if err := p.cloneSource(ctx); err != nil {
		if made {
			_ = os.Remove(job.Dir) // it is empty again
		}
		return nil, err
	}
	skills, err := p.addSkills(ctx, m.SkillsDir)
	if err != nil {
		return nil, err
	}
	if err := p.forgetHalfClones(); err != nil {
		return nil, err
	}
	if err := p.runSetup(ctx); err != nil {
		return nil, err
	}
	changes, err := track(ctx, job, slices.Sorted(maps.Keys(p.state.Own)))
	if err != nil {
		return nil, err
	}
	return &thread.Prepared{Instructions: instructions(p.spec), Skills: skills, Changes: changes}, nil
}

// instructions go in the system prompt, which every harness has, and so need no file in the workspace.
func instructions(w *harness.Workspace) string {
	var text strings.Builder
	text.WriteString(w.Instructions)
	if w.PackageManager != "" && w.PackageManager != "auto" {
		fmt.Fprintf(&text, "\n\nThis project's package manager is %s.", w.PackageManager)
	}
	if len(w.Scripts) > 0 {
		text.WriteString("\n\nThis project has these scripts. To use one, run its command exactly:")
	}
	for _, name := range slices.Sorted(maps.Keys(w.Scripts)) {
		fmt.Fprintf(&text, "\n- %s: %s", name, w.Scripts[name])
	}
	return strings.TrimSpace(text.String())
}
