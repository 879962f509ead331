package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/toolexec"
)

const (
	// interruptPatience is how long an agent has to end its turn and save its session.
	interruptPatience = time.Second
	// termGrace is how long processes have between SIGTERM and SIGKILL.
	termGrace = 2 * time.Second
)

var (
	// errAgain means that the agent never took the prompt, and a new process may.
	errAgain = errors.New("try a new session")
	// errExited means that the session ended before the turn did.
	errExited = errors.New("the agent exited")
)

// An attempt is a run's use of one session.
type attempt struct {
	*run
	turn     *Turn
	warm     bool
	prompted bool
	// detachModel and detachTools take back what the run lent to the session.
	detachModel, detachTools func()
}

// attempt drives one session through the turn. It returns errAgain, or what execute does.
func (r *run) attempt() error {
	s, warm, err := r.acquire()
	r.session = s
	if err != nil {
		return r.explain(event.Internal, err)
	}
	a := &attempt{run: r, warm: warm, detachModel: func() {}, detachTools: func() {}}
	if s.config.Bridge != nil && !r.warming {
		a.detachTools = s.config.Bridge.Attach(r.toolTarget())
	}
	r.locked(func() {
		if warm {
			s.turn = r.newTurn()
			s.turn.ready = true
		}
		a.turn = s.turn
	})
	if s.config.Broker != nil && !r.warming {
		a.detachModel = s.config.Broker.Attach(r.secrets.keys, a.modelObserver(s))
	}
	if err = a.converse(); err != nil {
		err = a.abandon(err)
	} else {
		a.detachModel()
		a.detachTools()
	}
	r.locked(func() {
		r.withdrawQuestions()
		s.turn = nil
		r.usage = a.turn.usage
		r.inbox.steer = nil
		r.events.OnSpan = nil
		if err == nil && a.turn.failure != nil {
			err = a.turn.failure
		}
	})
	return r.withKeyAdvice(err)
}

func (r *run) toolTarget() toolexec.Target {
	address, _ := url.Parse(r.request.ToolExecURL) // it has been checked
	target := toolexec.Target{
		URL:        address,
		Token:      r.request.ToolExecToken,
		Idempotent: r.request.ToolExecIdempotent,
		Observe:    r.observeToolCall,
	}
	target.Traceparent, target.Tracestate = r.request.traceContext()
	return target
}

// A ModelWatcher is a Conversation that needs what the key broker sees of a turn's model calls,
// because its CLI does not report all of it.
type ModelWatcher interface {
	Observe(turn *Turn, seen broker.Observation)
}

// modelObserver returns nil unless the session's Conversation is a ModelWatcher.
func (a *attempt) modelObserver(s *session) func(broker.Observation) {
	watcher, watches := s.conversation.(ModelWatcher)
	if !watches {
		return nil
	}
	return func(seen broker.Observation) {
		a.locked(func() {
			if s.turn == a.turn && !a.turn.over {
				s.lastOutput = time.Now()
				watcher.Observe(a.turn, seen)
				a.turn.Flush()
			}
		})
	}
}

// converse returns nil once the agent has ended the turn by itself, well or badly.
func (a *attempt) converse() error {
	s := a.session
	if err := a.await(func() bool { return a.turn.ready }); err != nil {
		return err
	}
	if s.config.Bridge != nil && !s.config.Bridge.Listed() {
		return event.Failf(
			event.BridgeUnreachable,
			"%s did not fetch the host tools from the bridge, so it was not given the prompt",
			a.request.Harness,
		)
	}
	a.prepared.Changes.Ready()
	if a.warming {
		return nil
	}
	a.locked(func() {
		a.turn.answered = false
		a.prompt(a.conversation.prompt(s.remembers, a.adapter.Info()))
	})
	for more := true; more; {
		if err := a.await(func() bool { return a.turn.over && a.inbox.undecided == 0 }); err != nil {
			return err
		}
		a.locked(func() {
			more = a.turn.failure == nil
			if more && a.inbox.undecided == 0 {
				queued := a.inbox.takeQueued()
				more = queued != nil
				if more {
					a.turn.over = false
					a.prompt(queued)
				}
			}
		})
	}
	return nil
}

// prompt begins a turn of the agent's. The caller holds thread.mu.
func (a *attempt) prompt(parts []Part) {
	s := a.session
	if a.broken() != nil || a.ctx.Err() != nil {
		return
	}
	s.conversation.Prompt(a.turn, parts)
	s.remembers = true
	a.prompted = true
	if steerer, steers := s.conversation.(Steerer); steers {
		a.inbox.steer = func(parts []Part, taken func(bool)) {
			// Until the agent has answered, the prompt itself may have to go to another process.
			if a.turn.over || a.turn.aborted || !a.turn.answered {
				taken(false)
				return
			}
			steerer.Steer(a.turn, parts, func(steered bool) {
				taken(steered)
				a.turn.signal()
			})
		}
	}
}

// await waits until reached, which is asked under the thread's lock, or until the run
// cannot go on.
func (a *attempt) await(reached func() bool) error {
	s, limit := a.session, a.runner.config.Limits.Stall
	stall := time.NewTimer(limit)
	defer stall.Stop()
	for exited := false; ; {
		var done bool
		var broken *event.Failure
		a.locked(func() {
			done = reached()
			broken = a.broken()
		})
		switch {
		case a.ctx.Err() != nil:
			return context.Cause(a.ctx)
		case broken != nil:
			return broken
		case done:
			return nil
		case exited:
			return errExited
		}
		select {
		case <-a.turn.changed:
		case <-a.ctx.Done():
		case <-s.done:
			exited = true
		case <-stall.C:
			quiet := a.quietFor()
			if quiet >= limit {
				return event.Failf(
					event.AgentStalled,
					"%s printed nothing for %s, with no tool at work (BERTH_STALL_TIMEOUT)",
					a.request.Harness,
					limit,
				)
			}
			stall.Reset(limit - quiet)
		}
	}
}

// broken returns why the session cannot see the turn through, or nil. The caller holds thread.mu.
func (a *attempt) broken() *event.Failure {
	if !a.turn.aborted && (!a.turn.over || a.prompted) {
		return nil
	}
	return cmp.Or(a.turn.failure, event.Failf(event.AgentError, "%s ended a turn before it was given one", a.request.Harness))
}

// quietFor returns how long the agent has been silent with nothing to wait for.
func (a *attempt) quietFor() (quiet time.Duration) {
	a.locked(func() {
		if !a.turn.AwaitingTool() && a.unanswered == 0 {
			quiet = min(time.Since(a.session.lastOutput), time.Since(a.lastAnswer))
		}
	})
	return quiet
}

// abandon ends a session that has not finished the turn, and returns the run's outcome.
func (a *attempt) abandon(cause error) error {
	s := a.session
	var lost, unanswered bool
	a.locked(func() {
		lost = a.turn.lost && s.config.ResumeID != ""
		unanswered = !a.turn.answered
	})
	exited := errors.Is(cause, errExited)
	again := a.ctx.Err() == nil && (lost && !a.prompted || exited && a.warm && unanswered)
	if a.prompted && !exited {
		a.interrupt()
	}
	a.detachModel()
	a.detachTools()
	if again {
		s.close()
	} else {
		s.closeInput()
		a.thread.family.End(termGrace)
	}
	<-s.done
	switch {
	case again && lost:
		a.locked(func() {
			a.events.Custom(event.SessionLost, map[string]string{"sessionId": s.config.ResumeID, "reason": a.turn.failure.Message})
			a.thread.setSession("", "")
		})
		return errAgain
	case again:
		return errAgain
	case exited:
		return a.exitFailure()
	default:
		return cause
	}
}

// interrupt gives the agent a moment to stop by itself, which leaves its session whole
// and yields the turn's usage.
func (a *attempt) interrupt() {
	over := false
	a.locked(func() {
		over = a.turn.over
		if !over {
			a.session.conversation.Interrupt()
			a.withdrawQuestions()
		}
	})
	for patience := time.After(interruptPatience); !over; {
		select {
		case <-a.turn.changed:
			a.locked(func() { over = a.turn.over })
		case <-a.session.done:
			return
		case <-patience:
			return
		}
	}
}

// exitFailure explains a session that ended in the middle of the turn.
func (a *attempt) exitFailure() *event.Failure {
	s := a.session
	code := event.AgentCrashed
	what := fmt.Sprintf("%s stopped (%s)", a.request.Harness, s.process.ExitStatus())
	if s.process.ExitCode() == 0 {
		code = event.AgentExited
		what = a.request.Harness + " exited without a result"
		if s.truncated {
			code = event.OutputTruncated
			what = a.request.Harness + " exited in the middle of a line of output, without a result"
		}
	}
	if stderr := s.stderr.String(); stderr != "" {
		what += ": " + stderr
	}
	return event.Failf(code, "%s", what)
}

// withKeyAdvice tells a key that was refused from one that was never there.
func (r *run) withKeyAdvice(outcome error) error {
	failure, ok := errors.AsType[*event.Failure](outcome)
	if !ok || failure.Code != event.KeyRejected || r.vendor == nil || len(r.secrets.keys) > 0 {
		return outcome
	}
	return event.Failf(event.KeyMissing, "there is no model key: send %s in secretValues, or set it in berthd's environment (%s said: %s)",
		strings.Join(r.vendor.KeyVariables, " or "), r.request.Harness, failure.Message)
}
