package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/berth-run/berth/internal/archive"
	"github.com/berth-run/berth/internal/idname"
)

// Delete ends a thread's processes and removes its journals, its session and its workspace, unless
// that is a directory which a request named. A run in progress is cancelled, or else is a refusal.
// An unknown thread is no error, so that a Delete which failed or went unanswered can be repeated.
func (r *Runner) Delete(threadID string, cancel bool) error {
	release, err := r.reserve(cancel, threadID)
	if err != nil {
		return err
	}
	defer release()
	t, err := r.state.loadThread(threadID)
	if err != nil {
		return err
	}
	links, err := r.state.linksTo(t.dir)
	if err = cmp.Or(t.checkNotMoved(), err); err != nil {
		return err
	}
	t.family.End(termGrace)
	home := filepath.Base(t.dir)
	if _, absent := os.Lstat(t.dir); absent == nil {
		if err := r.config.Workspaces.Remove(home, t.state.Workdir); err != nil {
			return err
		}
	}
	r.journals.RemoveThreads(func(id string) bool {
		name := idname.Of(id)
		return name == home || slices.Contains(links, name)
	})
	err = archive.RemoveAll(t.dir)
	for _, link := range links { // last, because they are how a repeat finds the rest
		if err == nil {
			err = os.Remove(filepath.Join(r.state.threads, link))
		}
	}
	return err
}
