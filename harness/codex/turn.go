package codex

import (
	"cmp"
	"slices"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/adapter/rpc"
	"github.com/berth-run/berth/harness/event"
)

// turnState is what must be remembered while one prompt is answered.
type turnState struct {
	// calls are the tool calls without a result, oldest first.
	calls       []*toolCall
	interrupted bool
	// ended is set when the root agent has ended its turn, with failure.
	ended   bool
	failure *event.Failure

	// undecided counts the steering messages that Codex has neither taken nor refused. Unrecorded
	// are those that are not in the history yet, and unanswered says that one is the last thing there.
	undecided  int
	unrecorded []steering
	unanswered bool
}

type steering struct {
	id    string
	input []object
}

// Prompt implements adapter.Conversation.
func (c *conversation) Prompt(turn *adapter.Turn, prompt []harness.Part) {
	if c.config.Broker == nil {
		turn.Finish(event.Failf(event.KeyRejected, "the model cannot be called without a key"))
		return
	}
	c.turn = &turnState{}
	c.startTurn(userInput(prompt))
}

func (c *conversation) startTurn(input []object) {
	c.call("turn/start", object{"threadId": c.root.threadID, "input": input}, func(turn *adapter.Turn, _ rpc.Reply) {
		turn.Session(event.Session{SessionID: c.root.threadID, Model: c.config.Model})
	})
}

func userInput(prompt []harness.Part) []object {
	input := make([]object, len(prompt))
	for i, part := range prompt {
		if part.Type == "text" {
			input[i] = object{"type": "text", "text": part.Text}
		} else {
			input[i] = object{"type": "image", "url": "data:" + part.Source.MimeType + ";base64," + part.Source.Value}
		}
	}
	return input
}

// Steer implements adapter.Steerer.
func (c *conversation) Steer(_ *adapter.Turn, prompt []harness.Part, taken func(bool)) {
	state := c.turn
	if state == nil || c.root.turnID == "" {
		taken(false)
		return
	}
	message := steering{id: uuid.NewString(), input: userInput(prompt)}
	state.undecided++
	state.unrecorded = append(state.unrecorded, message)
	params := object{
		"threadId":            c.root.threadID,
		"expectedTurnId":      c.root.turnID,
		"clientUserMessageId": message.id,
		"input":               message.input,
	}
	c.peer.Call("turn/steer", params, func(turn *adapter.Turn, reply rpc.Reply) {
		state.undecided--
		if reply.Error.Exists() {
			state.forget(message.id)
		}
		taken(reply.Result.Exists())
		c.settle(turn)
	})
}

// forget reports whether id was that of an unrecorded message.
func (t *turnState) forget(id string) bool {
	before := len(t.unrecorded)
	t.unrecorded = slices.DeleteFunc(t.unrecorded, func(m steering) bool { return m.id == id })
	return len(t.unrecorded) < before
}

// Interrupt implements adapter.Conversation.
func (c *conversation) Interrupt() {
	if c.turn != nil {
		c.turn.interrupted = true
	}
	c.interruptAll()
}

func (c *conversation) interruptAll() {
	for _, a := range c.agents {
		c.interrupt(a)
	}
}

func (c *conversation) interrupt(a *agent) {
	if a.turnID != "" {
		c.peer.Call("turn/interrupt", object{"threadId": a.threadID, "turnId": a.turnID}, nil)
	}
}

func (c *conversation) turnStarted(turn *adapter.Turn, a *agent, id string) {
	a.turnID = id
	a.started = true
	a.expected = false
	switch state := c.turn; {
	case state == nil && a == c.root:
		turn.Abort(event.Failf(event.AgentError, "Codex began a turn that nobody asked for"))
	case state == nil || state.interrupted || state.ended:
		c.interrupt(a)
	}
}

func (c *conversation) turnCompleted(turn *adapter.Turn, a *agent, outcome gjson.Result) {
	a.turnID = ""
	a.abandonMessages()
	if c.turn == nil {
		return
	}
	failure := failureOf(outcome)
	c.turn.leaveCalls(turn, a, failure == nil)
	if a != c.root {
		a.leave(failure)
	} else if !c.turn.ended {
		c.turn.ended = true
		c.turn.failure = failure
		// Subagents would go on where no run records what they do.
		c.interruptAll()
	}
	c.settle(turn)
}

// settle finishes the turn once every agent is at rest. If a steering message came too late
// for the model to see, it begins another instead.
func (c *conversation) settle(turn *adapter.Turn) {
	state := c.turn
	if state == nil || !state.ended || state.undecided > 0 {
		return
	}
	for _, a := range c.agents {
		if a.turnID != "" || a.expected {
			return
		}
	}
	if late := state.unanswered || len(state.unrecorded) > 0; !late || state.failure != nil || state.interrupted {
		c.turn = nil
		turn.Finish(state.failure)
		return
	}
	input := []object{}
	for _, message := range state.unrecorded {
		input = append(input, message.input...)
	}
	c.turn = &turnState{}
	c.startTurn(input)
}

// failureOf returns nil only if a turn says that it was completed.
func failureOf(outcome gjson.Result) *event.Failure {
	status := outcome.Get("status").Str
	problem := outcome.Get("error")
	switch {
	case problem.IsObject():
		return modelFailure(problem)
	case status == "completed":
		return nil
	default:
		return event.Failf(event.AgentError, "Codex ended the turn early (%s)", cmp.Or(status, "no status"))
	}
}
