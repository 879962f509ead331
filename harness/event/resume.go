package event

// Observe tells the Writer of an event that is already in its Sink, so that End
// can close what a crashed Writer left open.
func (w *Writer) Observe(e *Event) {
	var subagent *Span
	if e.SubagentRunID != "" {
		subagent = &Span{id: e.SubagentRunID}
	}
	reopen := func(kind *spanKind, id string, owner *Span) *Span {
		s := w.newSpan(kind, id, owner)
		s.key = id
		return s
	}
	owe := func(kind *spanKind, id string, ends []Type) {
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
	case TextMessageStart:
		reopen(textKind, e.MessageID, subagent)
	case TextMessageEnd:
		forget(textKind, e.MessageID)
	case ReasoningStart:
		reopen(reasoningKind, e.MessageID, subagent).ends = []Type{ReasoningEnd}
	case ReasoningMessageStart:
		owe(reasoningKind, e.MessageID, reasoningKind.ends)
	case ReasoningMessageEnd:
		owe(reasoningKind, e.MessageID, []Type{ReasoningEnd})
	case ReasoningEnd:
		forget(reasoningKind, e.MessageID)
	case ToolCallStart:
		reopen(callKind, e.ToolCallID, subagent)
	case ToolCallEnd:
		owe(callKind, e.ToolCallID, nil)
	case ToolCallResult:
		forget(callKind, e.ToolCallID)
	case SubagentStarted:
		reopen(subagentKind, e.SubagentRunID, nil)
	case SubagentFinished, SubagentError:
		forget(subagentKind, e.SubagentRunID)
	case StepStarted:
		reopen(stepKind, e.StepName, nil)
	case StepFinished:
		forget(stepKind, e.StepName)
	default:
	}
}
