package emit

import "github.com/berth-run/berth/harness/event"

// Observe tells the Writer of an event that is already in its Sink, so that End
// can close what a crashed Writer left open.
func (w *Writer) Observe(e *event.Event) {
	var subagent *Span
	if e.SubagentRunID != "" {
		subagent = &Span{id: e.SubagentRunID}
	}
	reopen := func(kind *spanKind, id string, owner *Span) *Span {
		s := w.newSpan(kind, id, owner)
		s.key = id
		return s
	}
	owe := func(kind *spanKind, id string, ends []event.Type) {
		if s := w.find(kind, id); s != nil {
			s.ends = ends
		}
	}
	forget := func(kind *spanKind, id string) {
		if s := w.find(kind, id); s != nil {
			s.forget()
		}
	}
	switch e.Type {
	case event.TextMessageStart:
		reopen(textKind, e.MessageID, subagent)
	case event.TextMessageEnd:
		forget(textKind, e.MessageID)
	case event.ReasoningStart:
		reopen(reasoningKind, e.MessageID, subagent).ends = []event.Type{event.ReasoningEnd}
	case event.ReasoningMessageStart:
		owe(reasoningKind, e.MessageID, reasoningKind.ends)
	case event.ReasoningMessageEnd:
		owe(reasoningKind, e.MessageID, []event.Type{event.ReasoningEnd})
	case event.ReasoningEnd:
		forget(reasoningKind, e.MessageID)
	case event.ToolCallStart:
		reopen(callKind, e.ToolCallID, subagent)
	case event.ToolCallEnd:
		owe(callKind, e.ToolCallID, nil)
	case event.ToolCallResult:
		forget(callKind, e.ToolCallID)
	case event.SubagentStarted:
		reopen(subagentKind, e.SubagentRunID, nil)
	case event.SubagentFinished, event.SubagentError:
		forget(subagentKind, e.SubagentRunID)
	case event.StepStarted:
		reopen(stepKind, e.StepName, nil)
	case event.StepFinished:
		forget(stepKind, e.StepName)
	default:
	}
}
