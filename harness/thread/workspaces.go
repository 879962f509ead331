package thread

import (
	"context"
	"io"
	"time"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/emit"
	"github.com/berth-run/berth/internal/archive"
	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/internal/redact"
)

// Workspaces gives threads their directories.
type Workspaces interface {
	// Locate checks the request's workspace and returns its directory, or a Refusal. Current is
	// the one that the thread already has, if any. Locate changes nothing.
	Locate(request *harness.Request, current string) (string, error)
	// Prepare makes the directory ready for the agent. Work done for an earlier run is not repeated.
	Prepare(ctx context.Context, job *Job) (*Prepared, error)
	// Patch writes the thread's changes as they stood after a run, or only those made since an
	// earlier one. The job has no Request and no Emit.
	Patch(ctx context.Context, job *Job, runID, sinceRunID string, patch io.Writer) error
	// Pack adds the directory to an archive under a name, and Unpack makes it from one. Unless it may
	// replace them, Unpack refuses a directory that has files. The job has no Emit.
	Pack(ctx context.Context, job *Job, to *archive.Writer, name string) error
	Unpack(ctx context.Context, job *Job, from *archive.Reader, name string, replace bool) error
	// Remove deletes the directory of a thread that was not told where to work. Name is that of its
	// directory in the state directory. A directory that a request named is left as it is.
	Remove(name, workdir string) error
}

// A Job is what work on a thread's directory may use.
type Job struct {
	Request *harness.Request
	Dir     string
	// StateDir is the thread's. The agent can enter it, but neither list nor change it.
	StateDir string
	// Env is the agent's environment, without a model key. Commands run with it, as User, in Family.
	Env    map[string]string
	User   proc.User
	Family proc.Family
	// Stall is how long a transfer may make no progress.
	Stall    time.Duration
	Redactor *redact.Redactor
	// Secret returns the value of a secret that the workspace refers to.
	Secret func(name string) string
	// Emit lends the run's events to write.
	Emit func(write func(*emit.Writer))
}

// Prepared is a workspace that is ready.
type Prepared struct {
	// Instructions are added to the system prompt.
	Instructions string
	// Skills maps each skill's name to the directory that holds its SKILL.md.
	Skills  map[string]string
	Changes Changes
}

// Changes reports what a run does to its workspace.
type Changes interface {
	// Ready returns once the state before the run is known. The agent must not work earlier.
	Ready()
	// Nudge says that a tool has started or ended, so that files may be changing. It never blocks.
	Nudge()
	// Finish emits the last events, unless ctx ends first. No event follows it.
	Finish(ctx context.Context)
}
