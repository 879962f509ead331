package rig

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
)

// A Log is a whole run. Every Log has passed AG-UI's validator.
type Log struct {
	Events []event.Event
	// Raw is the lines as they were sent.
	Raw string

	t testing.TB
}

// NewLog checks a whole run, given as NDJSON.
func NewLog(t testing.TB, raw string) *Log {
	t.Helper()
	return parseLog(t, raw).validate()
}

func parseLog(t testing.TB, raw string) *Log {
	t.Helper()
	l := &Log{t: t}
	var kept strings.Builder
	for line := range strings.Lines(raw) {
		if line == "\n" {
			continue
		}
		e, err := event.Parse([]byte(line))
		if err != nil || len(line) > event.MaxLineBytes || !strings.HasSuffix(line, "\n") {
			t.Fatalf("a line of %d bytes is not a whole event: %v: %.200s", len(line), err, line)
		}
		l.Events = append(l.Events, e)
		kept.WriteString(line)
	}
	l.Raw = kept.String()
	final := slices.IndexFunc(l.Events, func(e event.Event) bool { return e.Final() })
	if final < 0 || final != len(l.Events)-1 || l.Events[0].Type != event.RunStarted {
		t.Fatalf("a run has RUN_STARTED first and one final event last:\n%s", l)
	}
	return l
}

func (l *Log) validate() *Log {
	l.t.Helper()
	if err := validate(l.Raw); err != nil {
		l.t.Fatalf("%v\n%s", err, l)
	}
	return l
}

var validator struct {
	sync.Mutex
	paths    io.Writer
	verdicts *bufio.Reader
}

func validate(lines string) error {
	validator.Lock()
	defer validator.Unlock()
	if validator.paths == nil {
		if _, err := inCheckout(nil, ".ci/install", "node"); err != nil {
			return err
		}
		node := exec.Command("node", NodeScript("validate.mjs"))
		paths, _ := node.StdinPipe()
		verdicts, _ := node.StdoutPipe()
		if err := node.Start(); err != nil { // it ends when this process closes its input
			return err
		}
		validator.paths = paths
		validator.verdicts = bufio.NewReader(verdicts)
	}
	file, err := os.CreateTemp("", "berth-run-*.ndjson")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(lines)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	fmt.Fprintln(validator.paths, file.Name())
	if verdict, err := validator.verdicts.ReadString('\n'); verdict != "ok\n" {
		return fmt.Errorf("AG-UI's validator says: %s %w", verdict, err)
	}
	return nil
}

// String shows the end of the run, for a failure's message.
func (l *Log) String() string {
	var text strings.Builder
	lines := slices.Collect(strings.Lines(l.Raw))
	for _, line := range lines[max(0, len(lines)-30):] {
		fmt.Fprintf(&text, "%.600s\n", strings.TrimSpace(line))
	}
	return text.String()
}

// Final returns the last event.
func (l *Log) Final() *event.Event { return &l.Events[len(l.Events)-1] }

// Ended ends the test unless the run has that status.
func (l *Log) Ended(status event.Status) *Log {
	l.t.Helper()
	if got := l.Final().Status(); got != status {
		l.t.Fatalf("the run is %s, not %s:\n%s", got, status, l)
	}
	return l
}

// Succeeded ends the test unless the run completed.
func (l *Log) Succeeded() *Log {
	l.t.Helper()
	return l.Ended(event.Completed)
}

// Failed ends the test unless the run failed with that code and a message that holds mention.
func (l *Log) Failed(code event.Code, mention string) *Log {
	l.t.Helper()
	if final := l.Final(); final.Code != code || !strings.Contains(final.Message, mention) {
		l.t.Fatalf("the run did not fail with %s and %q:\n%s", code, mention, l)
	}
	return l
}

// Of returns the events of one type.
func (l *Log) Of(kind event.Type) []event.Event {
	return slices.DeleteFunc(slices.Clone(l.Events), func(e event.Event) bool { return e.Type != kind })
}

// Deltas joins the deltas of one type.
func (l *Log) Deltas(kind event.Type) string {
	var text strings.Builder
	for _, e := range l.Events {
		if e.Type == kind {
			text.WriteString(e.Delta)
		}
	}
	return text.String()
}

// Text joins all that was said.
func (l *Log) Text() string { return l.Deltas(event.TextMessageContent) }

// Said ends the test unless the run's text holds want.
func (l *Log) Said(want string) *Log {
	l.t.Helper()
	if !strings.Contains(l.Text(), want) {
		l.t.Fatalf("the agent did not say %q, but %.2000q:\n%s", want, l.Text(), l)
	}
	return l
}

// Custom returns the values of the CUSTOM events of one name.
func (l *Log) Custom(name string) (values []gjson.Result) {
	for _, e := range l.Of(event.Custom) {
		if e.Name == name {
			values = append(values, gjson.ParseBytes(e.Value))
		}
	}
	return values
}

// A Live is a run that a test is reading.
type Live struct {
	t    testing.TB
	next func() (*client.Event, error, bool)
	raw  bytes.Buffer
}

// Follow reads a run's events from the first, as they are asked for.
func Follow(t testing.TB, events func(context.Context) iter.Seq2[*client.Event, error]) *Live {
	ctx, cancel := context.WithCancel(t.Context())
	next, stop := iter.Pull2(events(ctx))
	t.Cleanup(func() {
		cancel()
		stop()
	})
	return &Live{t: t, next: func() (*client.Event, error, bool) {
		defer time.AfterFunc(Patience, cancel).Stop()
		return next()
	}}
}

// Begin starts a run, and returns once it has been accepted.
func (b *Berthd) Begin(request *harness.Request) *Live {
	b.t.Helper()
	live := Follow(b.t, func(ctx context.Context) iter.Seq2[*client.Event, error] { return b.Client.Run(ctx, request) })
	live.Until(event.RunStarted)
	return live
}

// Run runs a request to its end.
func (b *Berthd) Run(request *harness.Request) *Log {
	b.t.Helper()
	return b.Begin(request).Wait()
}

// Replay reads a run that was started before.
func (b *Berthd) Replay(runID string) *Log {
	b.t.Helper()
	return Follow(b.t, func(ctx context.Context) iter.Seq2[*client.Event, error] { return b.Client.Events(ctx, runID, -1) }).Wait()
}

func (l *Live) read() *client.Event {
	l.t.Helper()
	e, err, more := l.next()
	if err != nil {
		l.t.Fatalf("%v, after:\n%s", err, &Log{Raw: l.raw.String()})
	}
	if more {
		l.raw.Write(e.Line)
		l.raw.WriteByte('\n')
	}
	return e
}

// Until reads up to the next event of a type, or the next CUSTOM event of a name.
func (l *Live) Until(typeOrName event.Type) event.Event {
	l.t.Helper()
	for e := l.read(); e != nil; e = l.read() {
		if e.Type == typeOrName || e.Type == event.Custom && e.Name == string(typeOrName) {
			return e.Event
		}
	}
	l.t.Fatalf("the run ended without %s:\n%s", typeOrName, &Log{Raw: l.raw.String()})
	return event.Event{}
}

// Wait reads the rest of the run.
func (l *Live) Wait() *Log {
	l.t.Helper()
	for l.read() != nil {
		continue
	}
	return NewLog(l.t, l.raw.String())
}
