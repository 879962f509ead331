package harness

import (
	"slices"
	"time"
)

// The methods in this file keep sessions warm between runs. Those whose names end in
// Locked need Runner.mu.

// claim takes the thread's session, if it has one, for a run. One that is not warm is
// already on its way out.
func (r *Runner) claim(t *thread) (s *session, warm bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t.session == nil {
		return nil, false
	}
	return t.session, r.unparkLocked(t.session)
}

func (r *Runner) adopt(s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.thread.session = s
}

// forget is called when a session is over.
func (r *Runner) forget(s *session) {
	s.config.release()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unparkLocked(s)
	if t := s.thread; t.session == s {
		t.session = nil
		r.dropIfUnusedLocked(t)
	}
}

// release frees a run's thread, and keeps the session that the run used for the next.
func (r *Runner) release(ended *run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t, used := ended.thread, ended.session
	if t.run == ended {
		t.run = nil
	}
	r.running--
	if used != nil && used == t.session {
		r.parkLocked(used)
	}
	r.dropIfUnusedLocked(t)
}

func (r *Runner) dropIfUnusedLocked(t *thread) {
	if t.run == nil && t.session == nil {
		delete(r.threads, t.id)
	}
}

func (r *Runner) parkLocked(s *session) {
	var timer *time.Timer
	timer = time.AfterFunc(r.config.Limits.SessionIdle, func() {
		r.mu.Lock()
		expired := s.idleTimer == timer && r.unparkLocked(s)
		r.mu.Unlock()
		if expired {
			s.close()
		}
	})
	s.idleTimer = timer
	r.parked = append(r.parked, s)
	r.evictLocked()
}

// unparkLocked reports whether the session was waiting for a run.
func (r *Runner) unparkLocked(s *session) bool {
	if s.idleTimer == nil {
		return false
	}
	s.idleTimer.Stop()
	s.idleTimer = nil
	r.parked = slices.DeleteFunc(r.parked, func(other *session) bool { return other == s })
	return true
}

// evictLocked closes the sessions that have waited longest until the cap holds. A
// session at work, or about to be, is never closed.
func (r *Runner) evictLocked() {
	waiting := slices.DeleteFunc(slices.Clone(r.parked), func(s *session) bool { return s.thread.run != nil })
	excess := min(len(waiting), len(waiting)+r.running-r.config.Limits.Sessions)
	for _, s := range waiting[:max(excess, 0)] {
		r.unparkLocked(s)
		go s.close()
	}
}
