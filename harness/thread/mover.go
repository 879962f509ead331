package thread

import (
	"cmp"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/journal"
	"github.com/berth-run/berth/internal/proc"
)

// A Mover exports, imports, adopts and deletes threads.
type Mover struct {
	Store      *Store
	Journals   *journal.Store
	Workspaces Workspaces
	// User is the agent's.
	User proc.User
	// Reserve keeps runs of the threads waiting until release is called, and lets their agents exit,
	// so that all they know is on the disk. A run in progress is cancelled, or else is a refusal.
	Reserve func(cancel bool, threadIDs ...string) (release func(), err error)
}

// Adopt gives a thread a new id, in a container that is a copy of another. It keeps its workspace
// and its session. Repeating it changes nothing.
func (m *Mover) Adopt(threadID, fromID string) error {
	release, err := m.Reserve(false, threadID, fromID)
	if err != nil {
		return err
	}
	defer release()
	from, fromErr := m.Store.Load(fromID)
	to, toErr := m.Store.Load(threadID)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	// A clone or a set-up that did not get to its end is the thread's too.
	from.state.Workdir = cmp.Or(from.state.Workdir, from.state.Preparing)
	from.state.Preparing = ""
	switch {
	case !from.Begun():
		return harness.Refuse(harness.ThreadNotFound, "from: there is no such thread")
	case from.state.ThreadID == threadID:
		return nil
	case to.Dir != from.Dir && to.Begun():
		return to.exists()
	case from.CheckNotMoved() != nil:
		return from.CheckNotMoved()
	}
	return m.Store.rename(from, threadID)
}
