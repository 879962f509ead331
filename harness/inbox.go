package harness

import (
	"strings"

	"github.com/berth-run/berth/harness/event"
)

const (
	// maxMessages and maxQueuedBytes bound what is sent to one run.
	maxMessages    = 1000
	maxQueuedBytes = MaxRequestBytes
)

// A Steerer is a Conversation that can add a message to the turn in progress.
type Steerer interface {
	// Steer calls taken once, now or from Translate. False means that the agent has not got the
	// message, which then waits for the end of the turn. After true, the turn must not finish
	// well until the agent has read it.
	Steer(turn *Turn, prompt []Part, taken func(bool))
}

// A Steering is the body of POST /runs/{id}/messages.
type Steering struct {
	// ID makes sending it again harmless.
	ID      string  `json:"id"`
	Content Content `json:"content"`
}

// A Delivery says how a message reaches the agent.
type Delivery string

// A Steered message joins the turn in progress. A Queued one starts another turn of the same run.
const (
	Steered Delivery = "steered"
	Queued  Delivery = "queued"
)

type message struct {
	id       string
	parts    []Part
	delivery Delivery
	// decided is closed once delivery is set.
	decided chan struct{}
}

// An inbox holds the messages sent to a run. It is guarded by thread.mu.
type inbox struct {
	byID  map[string]*message
	bytes int
	queue []*message
	// steer passes a message to the turn in progress. It is nil if that cannot be done now.
	steer     func(parts []Part, taken func(bool))
	undecided int
	closed    bool
}

// Send gives a message to a run, once for each id.
func (r *Runner) Send(runID string, steering Steering) (Delivery, error) {
	if err := checkID("id", steering.ID); err != nil {
		return "", err
	}
	parts, err := readParts("content", steering.Content)
	if err != nil {
		return "", err
	}
	run, err := r.active(runID)
	if err != nil {
		return "", err
	}
	if err := checkImages("content", parts, run.adapter.Info()); err != nil {
		return "", err
	}
	var m *message
	run.locked(func() { m, err = run.receive(steering.ID, parts) })
	if err != nil {
		return "", err
	}
	select {
	case <-m.decided:
	case <-run.done:
	}
	var delivery Delivery
	run.locked(func() { delivery = m.delivery })
	if delivery == "" {
		return "", errRunEnded
	}
	return delivery, nil
}

var errRunEnded = Refuse(RunEnded, "the run has ended; start a new one")

func (r *run) receive(id string, parts []Part) (*message, error) {
	in := &r.inbox
	if m := in.byID[id]; m != nil {
		return m, nil
	}
	size := 0
	for _, part := range parts {
		size += len(part.Text) + len(part.Source.Value)
	}
	switch {
	case in.closed || r.warming || r.ctx.Err() != nil:
		return nil, errRunEnded
	case len(in.byID) >= maxMessages || in.bytes+size > maxQueuedBytes:
		return nil, Refuse(TooManyMessages, "a run takes at most %d messages, of %d MiB together", maxMessages, maxQueuedBytes>>20)
	case in.byID == nil:
		in.byID = map[string]*message{}
	}
	m := &message{id: id, parts: parts, decided: make(chan struct{})}
	in.byID[id] = m
	in.bytes = in.bytes + size
	in.undecided++
	if in.steer == nil || len(in.queue) > 0 { // no message overtakes another
		r.decide(m, false)
	} else {
		in.steer(parts, func(taken bool) { r.decide(m, taken) })
	}
	return m, nil
}

func (r *run) decide(m *message, steered bool) {
	r.inbox.undecided--
	if r.inbox.closed {
		return
	}
	var text strings.Builder
	for _, part := range m.parts {
		text.WriteString(part.Text)
	}
	m.delivery = Steered
	if !steered {
		m.delivery, r.inbox.queue = Queued, append(r.inbox.queue, m)
	}
	r.events.Custom(event.Message, map[string]string{"id": m.id, "delivery": string(m.delivery), "text": text.String()})
	close(m.decided)
}

// takeQueued returns the waiting messages as one prompt. If there are none, no more are accepted.
func (in *inbox) takeQueued() (prompt []Part) {
	for _, m := range in.queue {
		prompt = append(prompt, m.parts...)
	}
	in.queue = nil
	in.closed = prompt == nil
	return prompt
}

// closeInbox reports the messages that a run which ended badly never passed on.
func (r *run) closeInbox() {
	for _, m := range r.inbox.queue {
		r.events.Custom(event.MessageDropped, map[string]string{"id": m.id})
	}
	r.inbox.queue = nil
	r.inbox.closed = true
}
