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
	frameBytes = 64
)

// An Event is one line of a run.
type Event struct {
	event.Event
	// Seq is the event's position, and the cursor from which to go on after it.
	Seq int64
	// Line is the JSON as berthd sent it. It is valid until the loop's next step.
	Line []byte
}

// Run starts a run and yields its events, of which the last is the final one. A run that
// fails is not an error here: it ends in a RUN_ERROR event. An error ends the sequence and
// means that the outcome was not seen.
//
// Leaving the loop, or ending ctx, only detaches. Use Cancel to stop the run.
func (c *Client) Run(ctx context.Context, request *harness.Request) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		body, err := c.runBody(request)
		if err != nil {
			yield(nil, err)
			return
		}
		(&follower{client: c, runID: request.RunID, lastSeq: -1, start: body, yield: yield}).follow(ctx)
	}
}

// Start starts a run and does not follow it. After an error that is not Declined, it may have started.
func (c *Client) Start(ctx context.Context, request *harness.Request) error {
	for _, err := range c.Run(ctx, request) {
		return err
	}
	return nil
}

// Events yields a run's events after lastSeq, as Run does. Pass -1 for all of them.
func (c *Client) Events(ctx context.Context, runID string, lastSeq int64) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		(&follower{client: c, runID: runID, lastSeq: lastSeq, yield: yield}).follow(ctx)
	}
}

type follower struct {
	client  *Client
	runID   string
	lastSeq int64
	// start is the run request, until an event shows that it has arrived. Sending it again
	// is safe: a known run id starts nothing.
	start []byte
	yield func(*Event, error) bool
	heard bool // berthd sent something on the latest connection
}

// errUnreadable marks what reconnecting cannot mend.
var errUnreadable = errors.New("the stream has a line that is not the next event")

func (f *follower) follow(ctx context.Context) {
	var giveUp time.Time
	var delay time.Duration
	for {
		f.heard = false
		err := f.connect(ctx)
		if err == nil {
			return
		}
		if f.heard || giveUp.IsZero() {
			giveUp = time.Now().Add(cmp.Or(f.client.Patience, time.Minute))
			delay = 0
		}
		if ctx.Err() != nil || !passing(err) || time.Now().After(giveUp) {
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

// passing reports whether an error is the connection's, or that of a gateway on the way.
func passing(err error) bool {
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
		line := lines.Bytes()
		if f.client.thread != nil {
			if line, err = unframe(line, f.lastSeq+1); err != nil {
				return err
			}
		}
		f.heard = true
		if len(line) == 0 {
			continue
		}
		decoded, err := event.Parse(line)
		if err != nil {
			return fmt.Errorf("%w: %w", errUnreadable, err)
		}
		f.lastSeq = f.lastSeq + 1
		f.start = nil
		if !f.yield(&Event{Event: decoded, Seq: f.lastSeq, Line: line}, nil) || decoded.Final() {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%w: %w", errUnreadable, lines.Err())
	}
	if lines.Err() != nil {
		return lines.Err()
	}
	return f.explainEnd(parent)
}

// open returns the events after the cursor, and first starts the run if that is still to do.
func (f *follower) open(ctx context.Context) (io.ReadCloser, error) {
	c := f.client
	cursor := "?lastSeq=" + strconv.FormatInt(f.lastSeq, 10)
	switch {
	case c.thread == nil && f.start != nil:
		return c.open(ctx, http.MethodPost, "/run", f.start)
	case c.thread == nil:
		return c.open(ctx, http.MethodGet, runPath(f.runID)+"/events"+cursor, nil)
	case f.start != nil:
		if err := c.put(ctx, "/runs", bytes.NewReader(f.start)); err != nil {
			return nil, err
		}
		f.start = nil
	}
	return c.open(ctx, http.MethodGet, runPath(f.runID)+"/stream"+cursor, nil)
}

// unframe returns the event in a line of a Worker's server-sent events, which must be the one
// numbered seq. For any other line it returns nothing.
func unframe(line []byte, seq int64) ([]byte, error) {
	frame, isEvent := bytes.CutPrefix(line, []byte(`data: {"seq":`))
	if !isEvent {
		if len(line) > 0 && line[0] != ':' && !bytes.HasPrefix(line, []byte("id:")) && !bytes.HasPrefix(line, []byte("data:")) {
			return nil, errUnreadable
		}
		return nil, nil
	}
	chunk, inOrder := bytes.CutPrefix(frame, append(strconv.AppendInt(nil, seq, 10), `,"chunk":`...))
	if !inOrder {
		return nil, fmt.Errorf("%w: event %d was due", errUnreadable, seq)
	}
	return bytes.TrimSuffix(chunk, []byte("}")), nil
}

// explainEnd looks into a stream that ended with no final event. That is never success:
// it is right only if the cursor was already at the end of a finished run.
func (f *follower) explainEnd(ctx context.Context) error {
	if f.start == nil {
		if record, err := f.client.Record(ctx, f.runID); err == nil && record.Status != event.Running && record.LastSeq <= f.lastSeq {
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

// A watchedReader runs the silence timer only while it waits for berthd, so that a slow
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
