package runner

import (
	"slices"
	"sync"
	"time"

	"github.com/berth-run/berth/harness/thread"
)

// A pool keeps agents' processes warm between their threads' runs. A thread has at most one.
type pool struct {
	// limit is how many processes may live. One at work, or about to be, is never closed for it.
	limit       int
	idleTimeout time.Duration

	mu       sync.Mutex
	sessions map[string]*session // by thread
	idle     []*idleSession      // longest idle first
	runs     map[string]int      // how many runs each thread has, if any
	allRuns  int
}

// An idleSession waits for its thread's next run.
type idleSession struct {
	*session
	expiry *time.Timer
}

func newPool(limit int, idleTimeout time.Duration) *pool {
	return &pool{limit: limit, idleTimeout: idleTimeout, sessions: map[string]*session{}, runs: map[string]int{}}
}

// expect makes room for a run of the thread, until giveBack.
func (p *pool) expect(threadID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs[threadID]++
	p.allRuns++
	p.evictLocked()
}

// claim takes the thread's session, if it has one. One that is not warm is already on its way out.
func (p *pool) claim(threadID string) (s *session, warm bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s = p.sessions[threadID]
	return s, p.wakeLocked(s)
}

// add makes a new session its thread's.
func (p *pool) add(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sessions[s.thread.ID] = s
}

// remove is called when a session is over.
func (p *pool) remove(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wakeLocked(s)
	if p.sessions[s.thread.ID] == s {
		delete(p.sessions, s.thread.ID)
	}
}

// giveBack ends what expect began. The session that the run used waits for the next, if it lives.
func (p *pool) giveBack(threadID string, used *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allRuns--
	p.runs[threadID]--
	if p.runs[threadID] == 0 {
		delete(p.runs, threadID)
	}
	if used == nil || used != p.sessions[threadID] {
		return
	}
	waiting := &idleSession{session: used}
	waiting.expiry = time.AfterFunc(p.idleTimeout, func() { p.expire(waiting) })
	p.idle = append(p.idle, waiting)
	p.evictLocked()
}

func (p *pool) expire(waiting *idleSession) {
	p.mu.Lock()
	expired := slices.Contains(p.idle, waiting) && p.wakeLocked(waiting.session)
	p.mu.Unlock()
	if expired {
		waiting.close()
	}
}

// threadOf returns the thread that has a session, or nil.
func (p *pool) threadOf(threadID string) *thread.Thread {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.sessions[threadID]; s != nil {
		return s.thread
	}
	return nil
}

func (p *pool) countIdle() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.idle)
}

// takeIdle claims every session that is waiting.
func (p *pool) takeIdle() (taken []*session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, waiting := range p.idle {
		waiting.expiry.Stop()
		taken = append(taken, waiting.session)
	}
	p.idle = nil
	return taken
}

// wakeLocked takes a session off the idle list, and reports whether it was there.
func (p *pool) wakeLocked(s *session) bool {
	i := slices.IndexFunc(p.idle, func(waiting *idleSession) bool { return waiting.session == s })
	if i < 0 {
		return false
	}
	p.idle[i].expiry.Stop()
	p.idle = slices.Delete(p.idle, i, i+1)
	return true
}

// evictLocked closes the sessions that have waited longest, until the limit holds.
func (p *pool) evictLocked() {
	spare := slices.DeleteFunc(slices.Clone(p.idle), func(waiting *idleSession) bool { return p.runs[waiting.thread.ID] > 0 })
	excess := min(len(spare), len(spare)+p.allRuns-p.limit)
	for _, waiting := range spare[:max(excess, 0)] {
		p.wakeLocked(waiting.session)
		go waiting.close()
	}
}
