package harness

import (
	"cmp"
	"slices"
)

// lockWhenSettled takes r.mu at a moment when none of the threads is being moved.
func (r *Runner) lockWhenSettled(threadIDs ...string) {
	for {
		r.mu.Lock()
		i := slices.IndexFunc(threadIDs, func(id string) bool { return r.moving[id] != nil })
		if i < 0 {
			return
		}
		moved := r.moving[threadIDs[i]]
		r.mu.Unlock()
		<-moved
	}
}

// reserve keeps runs of the threads waiting until release is called, and lets their agents exit,
// so that all which they know is on the disk. A run in progress is cancelled, or else is a refusal.
func (r *Runner) reserve(cancel bool, threadIDs ...string) (release func(), err error) {
	for _, id := range threadIDs {
		if err := checkID("threadId", id); err != nil {
			return nil, err
		}
	}
	r.lockWhenSettled(threadIDs...)
	moved := make(chan struct{})
	var threads []*thread
	var runs []*run
	for _, id := range threadIDs {
		r.moving[id] = moved
		if t := r.threads[id]; t != nil {
			threads = append(threads, t)
			if t.run != nil {
				runs = append(runs, t.run)
			}
		}
	}
	r.mu.Unlock()
	release = func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, id := range threadIDs {
			delete(r.moving, id)
		}
		close(moved)
	}
	for _, run := range runs {
		if !cancel {
			release()
			return nil, run.busy()
		}
		run.stop(errCancelled)
		<-run.done
	}
	for _, t := range threads {
		if s, _ := r.claim(t); s != nil {
			s.close()
			<-s.done
		}
	}
	return release, nil
}

func (r *run) busy() error {
	return Refuse(ThreadBusy, "threadId: the thread is busy with run %q; wait for it or cancel it", r.request.RunID)
}

// begun reports whether the thread has got as far as a workspace.
func (t *thread) begun() bool { return t.state.Workdir != "" }

func (t *thread) exists() error {
	return Refuse(ThreadExists, "threadId: the thread %q is here already", t.state.ThreadID)
}

// rename stores the thread under an id. The state is written last, and is what makes it so.
func (s *stateDir) rename(t *thread, id string) error {
	if err := s.link(id, t.dir); err != nil {
		return err
	}
	s.hasThreads.Store(true)
	t.id = id
	t.state.ThreadID = id
	t.changed = true
	return t.save()
}

// Adopt gives a thread a new id, in a container that is a copy of another. It keeps its workspace
// and its session. Repeating it changes nothing.
func (r *Runner) Adopt(threadID, fromID string) error {
	release, err := r.reserve(false, threadID, fromID)
	if err != nil {
		return err
	}
	defer release()
	from, fromErr := r.state.loadThread(fromID)
	to, toErr := r.state.loadThread(threadID)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	// A clone or a set-up that did not get to its end is the thread's too.
	from.state.Workdir = cmp.Or(from.state.Workdir, from.state.Preparing)
	from.state.Preparing = ""
	switch {
	case !from.begun():
		return Refuse(ThreadNotFound, "from: there is no such thread")
	case from.state.ThreadID == threadID:
		return nil
	case to.dir != from.dir && to.begun():
		return to.exists()
	case from.checkNotMoved() != nil:
		return from.checkNotMoved()
	}
	return r.state.rename(from, threadID)
}
