package runner

import (
	"sync"
	"time"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/emit"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/journal"
	"github.com/berth-run/berth/internal/redact"
)

// heartbeatInterval keeps the gap between two events under a minute.
const heartbeatInterval = 25 * time.Second

// An output is a run's stream of events, which any goroutine may write to.
type output struct {
	journal *journal.Journal

	mu        sync.Mutex
	events    *emit.Writer
	heartbeat *time.Timer
}

// openOutput writes the first event. Stop is called if the journal can take no more.
func openOutput(to *journal.Journal, redactor *redact.Redactor, stop func(error)) *output {
	record := to.Record()
	o := &output{journal: to, events: emit.NewWriter(to, redactor, record.RunID, record.ThreadID)}
	o.events.OnFull = func(err error) {
		stop(event.Failf(event.JournalFailed, "the run's events cannot be stored: %v", err))
	}
	o.events.Start()
	return o
}

// write lends the events to change, and sends off what it wrote.
func (o *output) write(change func(*emit.Writer)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change(o.events)
	o.events.Flush()
}

// begin writes the caller's notices, and keeps the stream from falling silent until end.
func (o *output) begin(notices []harness.Notice) {
	o.write(func(events *emit.Writer) {
		for _, notice := range notices {
			events.Notice(notice.Name, notice.Value)
		}
		o.scheduleHeartbeatLocked()
	})
}

func (o *output) scheduleHeartbeatLocked() {
	seen := o.journal.Record().LastSeq
	o.heartbeat = time.AfterFunc(heartbeatInterval, func() {
		o.write(func(events *emit.Writer) {
			record := o.journal.Record()
			if record.Status != event.Running {
				return
			}
			if record.LastSeq == seen {
				events.Custom(event.Beat{})
				events.Flush()
			}
			o.scheduleHeartbeatLocked()
		})
	})
}

// end writes the final event.
func (o *output) end(ending emit.Ending) {
	o.write(func(events *emit.Writer) {
		o.heartbeat.Stop()
		events.End(ending)
	})
}
