package harness

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/journal"
	"github.com/berth-run/berth/internal/redact"
)

// heartbeatInterval keeps the gap between two events under a minute.
const heartbeatInterval = 25 * time.Second

var errCancelled = errors.New("the run was cancelled")

// A run is one turn of a thread, from its request to its final event.
type run struct {
	runner       *Runner
	request      *Request
	adapter      Adapter
	vendor       *broker.Vendor
	conversation conversation
	secrets      secrets
	// warming is set for a run that only prepares the workspace and the session.
	warming bool
	log     zerolog.Logger
	// ctx ends when the run must stop. Its cause is errCancelled or an *event.Failure.
	ctx  context.Context
	stop context.CancelCauseFunc
	// done is closed after the final event.
	done chan struct{}

	// These are set at admission.
	thread   *thread
	workdir  string
	journal  *journal.Journal
	redactor *redact.Redactor
	// predecessor is a warming run of the thread that this one waits for.
	predecessor *run

	// These belong to the run's goroutine.
	job      *Job
	prepared *Prepared
	session  *session // the one in use
	usage    []event.Usage

	// These are guarded by thread.mu.
	events     *event.Writer
	heartbeat  *time.Timer
	inbox      inbox
	approvals  map[string]*approval
	unanswered int
	lastAnswer time.Time
}

// open writes the first event, before anyone else can find the run.
func (r *run) open(secrets []string) {
	r.redactor = redact.New(secrets...)
	r.events = event.NewWriter(r.journal, r.redactor, r.request.RunID, r.request.ThreadID)
	r.events.OnFull = func(err error) {
		r.stop(event.Failf(event.JournalFailed, "the run's events cannot be stored: %v", err))
	}
	r.events.Start()
}

// begin starts the run's work in the background.
func (r *run) begin() {
	r.locked(func() {
		for _, notice := range r.request.Notices {
			r.events.Custom(notice.Name, notice.Value)
		}
		r.scheduleHeartbeat()
	})
	go func() {
		began := time.Now()
		if limit := time.Duration(r.request.TimeoutMs) * time.Millisecond; limit > 0 {
			defer time.AfterFunc(limit, func() {
				r.stop(event.Failf(event.Timeout, "the run took longer than its timeoutMs of %s", limit))
			}).Stop()
		}
		r.log.Info().Str("harness", r.request.Harness).Msg("run started")
		r.end(r.execute(), began)
	}()
}

// locked runs change under the thread's lock, and sends off the events that it wrote.
func (r *run) locked(change func()) {
	r.thread.mu.Lock()
	defer r.thread.mu.Unlock()
	change()
	r.events.Flush()
}

func (r *run) scheduleHeartbeat() {
	seen := r.journal.Record().LastSeq
	r.heartbeat = time.AfterFunc(heartbeatInterval, func() {
		r.locked(func() {
			if record := r.journal.Record(); record.Status == event.Running {
				if record.LastSeq == seen {
					r.events.Custom(event.Heartbeat, struct{}{})
					r.events.Flush()
				}
				r.scheduleHeartbeat()
			}
		})
	})
}

// execute does the run's work. It returns nil, errCancelled or an *event.Failure.
func (r *run) execute() error {
	if p := r.predecessor; p != nil {
		detach := context.AfterFunc(r.ctx, func() { p.stop(errCancelled) })
		<-p.done
		detach()
	}
	if failure := r.secrets.failure(); failure != nil {
		return failure
	}
	if err := r.prepare(); err != nil {
		return r.explain(event.WorkspaceFailed, err)
	}
	// Each cause for another attempt removes itself: the next session is new, or resumes nothing.
	for {
		if err := r.attempt(); !errors.Is(err, errAgain) {
			return err
		}
	}
}

// explain returns why the run was stopped if it was, and otherwise err as a failure.
func (r *run) explain(code event.Code, err error) error {
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	if failure, ok := errors.AsType[*event.Failure](err); ok {
		return failure
	}
	return event.Failf(code, "%v", err)
}

// end frees the thread and then writes the final event, so that whoever sees that event
// can start the next run at once.
func (r *run) end(outcome error, began time.Time) {
	if r.ctx.Err() != nil && r.session == nil {
		r.thread.family.End(termGrace) // no turn was there to do it
	}
	r.locked(func() {
		r.closeInbox()
		r.saveThread()
	})
	r.finishChanges()
	ending := event.Ending{Usage: r.usage, Cancelled: errors.Is(outcome, errCancelled)}
	ending.Failure, _ = errors.AsType[*event.Failure](outcome)
	r.runner.release(r)
	r.locked(func() {
		r.heartbeat.Stop()
		r.events.End(ending)
	})
	r.stop(nil)
	r.runner.mu.Lock()
	delete(r.runner.runs, r.request.RunID)
	r.runner.mu.Unlock()
	record := r.journal.Record() // its error is redacted
	entry := r.log.Info().Str("status", string(record.Status)).Int64("ms", time.Since(began).Milliseconds())
	if failure := record.Error; failure != nil {
		entry.Str("code", string(failure.Code)).Str("error", failure.Message)
	}
	entry.Msg("run ended")
	r.countEnding(record, time.Since(began))
	close(r.done)
}

// saveThread stores the thread's state. If it cannot, a later berthd starts the thread
// again from the history in the request. The caller holds thread.mu.
func (r *run) saveThread() {
	if err := r.thread.save(); err != nil {
		r.log.Error().Err(err).Msg("the thread's state could not be saved")
	}
}
