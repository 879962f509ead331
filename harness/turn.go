package harness

import (
	"io"
	"maps"
	"strings"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/toolexec"
)

// A Turn is what a Conversation reports to: the run's events, and how far the agent
// has come.
type Turn struct {
	*event.Writer

	run       *run   // nil between runs
	sessionID string // the one announced
	// changed receives when the run loop should look at the fields below.
	changed chan struct{}

	ready    bool
	answered bool // the agent has printed something since the prompt
	over     bool // nothing more that the agent prints belongs to this turn
	// aborted means that the agent is not at rest, so its process cannot be used again.
	aborted bool
	lost    bool
	failure *event.Failure
	usage   []event.Usage
}

func (r *run) newTurn() *Turn {
	return &Turn{Writer: r.events, run: r, changed: make(chan struct{}, 1)}
}

// idleTurn returns a Turn for what an agent prints between runs.
func idleTurn() *Turn {
	events := event.NewWriter(discard{}, nil, "", "")
	events.End(event.Ending{})
	return &Turn{Writer: events}
}

type discard struct{}

func (discard) Append([]byte) error { return nil }

func (discard) End([]byte) {}

func (discard) NewContent() (io.WriteCloser, string, error) { return nil, "", io.ErrClosedPipe }

func (t *Turn) signal() {
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

// Ready says that the handshake is done and the host tools are connected.
func (t *Turn) Ready() {
	t.ready = true
	t.signal()
}

// Session announces the id under which the conversation can be resumed, with any
// details that the harness has. Call it in each turn, once the agent has the prompt.
func (t *Turn) Session(id string, details map[string]any) {
	if t.run == nil || id == t.sessionID || checkID("", id) != nil || checkLine("", id) != nil {
		return
	}
	t.sessionID = strings.Clone(id)
	if state := t.run.thread.state; state.Harness == t.run.request.Harness && state.SessionID != "" {
		t.keepSession()
	} else {
		// A new session is worth resuming only once the model has answered. Until then its files
		// may lack the prompt, and with it the history.
		t.run.thread.setSession("", "")
		t.run.saveThread()
		t.OnSpan = t.keepSession
	}
	value := map[string]any{"sessionId": id}
	maps.Copy(value, details)
	t.Custom(t.run.request.Harness+event.SessionIDSuffix, value)
}

func (t *Turn) keepSession() {
	t.OnSpan = nil
	t.run.thread.setSession(t.run.request.Harness, t.sessionID)
	t.run.saveThread()
}

// SessionLost says that the session to be resumed is gone. The run starts a new one.
func (t *Turn) SessionLost(reason string) {
	t.lost = true
	t.Abort(event.Failf(event.AgentError, "%s", reason))
}

// ServerUnreachable fails the run because the agent could not connect to an MCP server.
func (t *Turn) ServerUnreachable(name, reason string) {
	if name == toolexec.ServerName {
		t.Abort(event.Failf(event.BridgeUnreachable, "the agent could not connect to the host tools: %s", reason))
	} else {
		t.Abort(event.Failf(event.MCPUnreachable, "the agent could not connect to the MCP server %s: %s", name, reason))
	}
}

// AddUsage adds to what the run has spent on a model.
func (t *Turn) AddUsage(more event.Usage) {
	for i := range t.usage {
		if u := &t.usage[i]; u.Model == more.Model {
			u.Add(more)
			return
		}
	}
	if len(t.usage) < event.MaxModels {
		more.Model = strings.Clone(more.Model)
		t.usage = append(t.usage, more)
	}
}

// Finish says that the agent has ended the turn and is at rest. Failure is nil only if
// the agent itself reported success.
func (t *Turn) Finish(failure *event.Failure) {
	if !t.over && !t.aborted {
		t.failure = failure
		if failure == nil && t.OnSpan != nil {
			t.keepSession()
		}
	}
	t.over = true
	t.signal()
}

// Abort fails the run while the agent is still at work. The run loop stops it.
func (t *Turn) Abort(failure *event.Failure) {
	if !t.over && !t.aborted {
		t.aborted = true
		t.failure = failure
		t.signal()
	}
}

// A Retry is a failed model call that the agent is about to repeat. Zero means unknown.
type Retry struct {
	Attempt     int64  `json:"attempt,omitzero"`
	MaxAttempts int64  `json:"maxAttempts,omitzero"`
	DelayMs     int64  `json:"delayMs,omitzero"`
	Status      int64  `json:"status,omitzero"`
	Reason      string `json:"reason"`
}

// ModelRetry reports a passing error from the model.
func (t *Turn) ModelRetry(retry Retry) { t.Custom(event.ModelRetry, retry) }
