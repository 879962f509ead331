package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
)

const (
	// silenceLimit is three of berthd's keep-alives.
	silenceLimit      = 45 * time.Second
	firstRetryDelay   = 20 * time.Millisecond
	longestRetryDelay = 2 * time.Second
	// frameBytes is room for what a Worker puts around an event.
	frameBytes = 1 << 10
)

// An Event is one line of a run.
type Event struct {
	// Event has the decoded fields.
	event.Event
	// Seq is the event's position, and the cursor from which to go on after it.
	Seq int64
	// Line is the JSON as berthd sent it. It is valid until the loop's next step.
	Line []byte
}

// errUnreadable marks an error that reconnecting would only repeat.
var errUnreadable = errors.New("the stream has a line that is not the next event")

func parseEvent(line []byte, seq int64) (*Event, error) {
	decoded, err := event.Parse(line)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return &Event{Event: decoded, Seq: seq, Line: line}, nil
}

// A stream is a server's protocol for starting a run and sending its events.
type stream interface {
	encodeRequest(request *harness.Request) ([]byte, error)
	// start sends an encoded request. It returns the run's events, or nil if the answer has none.
	start(ctx context.Context, request []byte) (io.ReadCloser, error)
	// resume returns the events after lastSeq.
	resume(ctx context.Context, runID string, lastSeq int64) (io.ReadCloser, error)
	// decode returns the event in a line, which must be number seq, or nil if the line has no event.
	decode(line []byte, seq int64) (*Event, error)
	Record(ctx context.Context, runID string) (event.Record, error)
}

func cursor(lastSeq int64) string { return "?lastSeq=" + strconv.FormatInt(lastSeq, 10) }

func run(ctx context.Context, s stream, timeout time.Duration, request *harness.Request) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		encoded, err := s.encodeRequest(request)
		if err != nil {
			yield(nil, err)
			return
		}
		f := &follower{stream: s, runID: request.RunID, lastSeq: -1, request: encoded, yield: yield}
		f.follow(ctx, timeout)
	}
}

func events(ctx context.Context, s stream, timeout time.Duration, runID string, lastSeq int64) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		f := &follower{stream: s, runID: runID, lastSeq: lastSeq, yield: yield}
		f.follow(ctx, timeout)
	}
}

// awaitFirst detaches from a run at its first event, which shows that the run has started.
func awaitFirst(run iter.Seq2[*Event, error]) error {
	for _, err := range run {
		return err
	}
	return nil
}

// A follower yields one run's events, over as many connections as that takes.
type follower struct {
	stream  stream
	runID   string
	lastSeq int64
	// request is the run request, until the server is known to have it. Sending it again
	// is safe: a known run id starts nothing.
	request []byte
	yield   func(*Event, error) bool
	// heard is set if the server sent a line on the latest connection.
	heard bool
}

// follow reconnects until the server has not been heard for the timeout.
func (f *follower) follow(ctx context.Context, timeout time.Duration) {
	var giveUp time.Time
	var delay time.Duration
	for {
		f.heard = false
		err := f.connect(ctx)
		if err == nil {
			return
		}
		if f.heard || giveUp.IsZero() {
			giveUp = time.Now().Add(cmp.Or(timeout, time.Minute))
			delay = 0
		}
		if ctx.Err() != nil || !transient(err) || time.Now().After(giveUp) {
			f.yield(nil, cmp.Or(ctx.Err(), err))
			return
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
		delay = min(max(2*delay, firstRetryDelay), longestRetryDelay)
	}
}

// transient reports whether an error comes from the connection, or from a gateway on the way.
func transient(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status >= http.StatusBadGateway && refusal.Status <= http.StatusGatewayTimeout
	}
	if address, ok := errors.AsType[*url.Error](err); ok {
		u, parseErr := url.Parse(address.URL)
		return parseErr == nil && (u.Scheme == "http" || u.Scheme == "https")
	}
	return !errors.Is(err, errUnreadable)
}

// connect follows one connection. It returns nil when there is nothing more to yield.
func (f *follower) connect(parent context.Context) error {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	silence := time.AfterFunc(silenceLimit, cancel)
	defer silence.Stop()
	body, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	lines := bufio.NewScanner(&watchedReader{body, silence})
	lines.Buffer(make([]byte, 64<<10), event.MaxLineBytes+frameBytes)
	lines.Split(terminatedLines)
	for lines.Scan() {
		e, err := f.stream.decode(lines.Bytes(), f.lastSeq+1)
		if err != nil {
			return err
		}
		f.heard = true
		if e == nil {
			continue
		}
		f.lastSeq++
		f.request = nil
		final := e.Final() // the loop's body may change e
		if !f.yield(e, nil) || final {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%w: %w", errUnreadable, lines.Err())
	}
	if lines.Err() != nil {
		return lines.Err()
	}
	return f.checkEnd(parent)
}

// open returns the events after the cursor, and first starts the run if that is still to do.
func (f *follower) open(ctx context.Context) (io.ReadCloser, error) {
	if f.request != nil {
		body, err := f.stream.start(ctx, f.request)
		if body != nil || err != nil {
			return body, err
		}
		f.request = nil
	}
	return f.stream.resume(ctx, f.runID, f.lastSeq)
}

// checkEnd judges a stream that ended with no final event. That is an error, unless the cursor was
// already at the end of a finished run.
func (f *follower) checkEnd(ctx context.Context) error {
	if f.request == nil {
		record, err := f.stream.Record(ctx, f.runID)
		if err == nil && record.Status != event.Running && record.LastSeq <= f.lastSeq {
			return nil
		}
	}
	return fmt.Errorf("the stream ended before the run did: %w", io.ErrUnexpectedEOF)
}

// terminatedLines is a bufio.SplitFunc that leaves out a line that was cut off.
func terminatedLines(data []byte, _ bool) (int, []byte, error) {
	if line, _, found := bytes.Cut(data, []byte{'\n'}); found {
		return len(line) + 1, line, nil
	}
	return 0, nil, nil
}

// A watchedReader runs the silence timer only while it waits for the server, so that a slow
// loop body is not taken for a dead connection.
type watchedReader struct {
	io.Reader
	silence *time.Timer
}

func (w *watchedReader) Read(p []byte) (int, error) {
	w.silence.Reset(silenceLimit)
	defer w.silence.Stop()
	return w.Reader.Read(p)
}
