package codex

import (
	"cmp"
	"path"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/emit"
	"github.com/berth-run/berth/harness/event"
)

// An agent is one of Codex's threads: the session's own, or a subagent's.
type agent struct {
	threadID, model string
	// turnID is empty while the agent is at rest.
	turnID string
	// started says that it has begun a turn, and expected that its first is about to begin.
	started, expected bool
	// messages are its open texts and reasonings, by item id.
	messages    map[string]*emit.Span
	totalTokens int64

	// name and span are a subagent's. It has a span for each of its turns.
	name string
	span *emit.Span
}

// agent returns the agent of a thread. A subagent may be heard from before the call that started it.
func (c *conversation) agent(threadID string) *agent {
	a := c.agents[threadID]
	if a == nil {
		a = &agent{threadID: strings.Clone(threadID), model: c.config.Model, messages: map[string]*emit.Span{}}
		c.agents[a.threadID] = a
	}
	return a
}

// subagent returns the span that an agent's events belong to, which is nil for the root.
func (c *conversation) subagent(turn *adapter.Turn, a *agent) *emit.Span {
	if a != c.root && a.span == nil {
		a.span = turn.StartSubagent("", cmp.Or(a.name, "subagent"), "")
	}
	return a.span
}

// spawned opens the subagent that a call, which has no result yet, has started.
func (c *conversation) spawned(turn *adapter.Turn, threadID string, item gjson.Result) {
	a := c.agent(threadID)
	a.model = strings.Clone(cmp.Or(item.Get("model").Str, a.model))
	a.name = strings.Clone(path.Base(cmp.Or(item.Get("agentPath").Str, "subagent")))
	a.expected = !a.started
	if a.span == nil && (a.expected || a.turnID != "") {
		a.span = turn.StartSubagent(item.Get("id").Str, a.name, item.Get("prompt").Str)
	}
}

// leave ends a subagent's span.
func (a *agent) leave(failure *event.Failure) {
	if failure == nil {
		a.span.Close()
	} else {
		a.span.Fail(failure.Message)
	}
	a.span = nil
}

// abandonMessages ends what is left of an answer that Codex has given up.
func (a *agent) abandonMessages() {
	for _, message := range a.messages {
		message.Interrupt()
	}
	clear(a.messages)
}
