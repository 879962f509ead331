package broker

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness/event"
)

// maxObservedBytes is the longest event that is read. A longer one is relayed unobserved.
const maxObservedBytes = 8 << 20

// An Observation is news of a model call, for agents that do not report it themselves.
// It is made before the agent gets the bytes that it comes from.
type Observation struct {
	// Status is the HTTP status of a call that failed. The other fields are then empty.
	Status int
	// First marks the first Observation of an answer.
	First bool
	// Usage is what the answer has spent since its last Observation.
	Usage event.Usage
	// CutShort is the vendor's reason, if this event ends the answer before the model has finished.
	CutShort string
	// Event is the part of the answer, in the vendor's own format.
	Event gjson.Result
}

// notable are the marks of an event that counts tokens, or in Google's API calls a tool, ends
// the answer or blocks the prompt. Other events are most of the traffic, and are not parsed.
var notable = [][]byte{[]byte(`"usage`), []byte(`"functionCall"`), []byte(`"finishReason"`), []byte(`"blockReason"`)}

// A meter reads one answer: server-sent events, or a single JSON value.
type meter struct {
	vendor   *Vendor
	streamed bool
	observe  func(Observation)

	pending  []byte
	overlong bool
	observed bool
	spent    event.Usage
	// uncached is what Anthropic's API calls input: the part that no cache was involved in.
	uncached int64
}

func (m *meter) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		m.overlong = m.overlong || len(m.pending)+len(line) > maxObservedBytes
		if !m.overlong {
			m.pending = append(m.pending, line...)
		}
		if m.streamed && line[len(line)-1] == '\n' {
			m.flush()
		}
	}
	return len(data), nil
}

// flush observes what has been gathered.
func (m *meter) flush() {
	text := bytes.TrimPrefix(m.pending, []byte("data:"))
	if !m.overlong && slices.ContainsFunc(notable, func(mark []byte) bool { return bytes.Contains(text, mark) }) {
		part := gjson.ParseBytes(text)
		m.observe(Observation{First: !m.observed, Usage: m.count(part), CutShort: cutShort(part), Event: part})
		m.observed = true
	}
	m.pending = m.pending[:0]
	m.overlong = false
}

// cutShort reads the Messages, Responses and generateContent APIs.
func cutShort(part gjson.Result) string {
	if reason := part.Get("delta.stop_reason").Str; reason == "max_tokens" || reason == "model_context_window_exceeded" {
		return reason
	}
	if reason := part.Get("candidates.0.finishReason").Str; reason != "" && reason != "STOP" {
		return reason
	}
	return cmp.Or(part.Get("response.incomplete_details.reason").Str, part.Get("promptFeedback.blockReason").Str)
}

// count returns what an event adds. Every API gives running totals, and may leave some out.
func (m *meter) count(part gjson.Result) event.Usage {
	for _, wrapper := range []string{"message", "response"} {
		if inner := part.Get(wrapper); inner.IsObject() {
			part = inner
		}
	}
	before := m.spent
	now := &m.spent
	usage := part.Get("usage")
	raise := func(total *int64, paths ...string) {
		for _, path := range paths {
			*total = max(*total, usage.Get(path).Int())
		}
	}
	switch m.vendor {
	case Anthropic:
		raise(&m.uncached, "input_tokens")
		raise(&now.CachedInputTokens, "cache_read_input_tokens")
		raise(&now.CacheWriteInputTokens, "cache_creation_input_tokens")
		raise(&now.OutputTokens, "output_tokens")
		now.InputTokens = m.uncached + now.CachedInputTokens + now.CacheWriteInputTokens
	case Google:
		usage = part.Get("usageMetadata")
		raise(&now.InputTokens, "promptTokenCount")
		raise(&now.CachedInputTokens, "cachedContentTokenCount")
		raise(&now.ReasoningTokens, "thoughtsTokenCount")
		now.OutputTokens = max(now.OutputTokens, usage.Get("candidatesTokenCount").Int()+now.ReasoningTokens)
	default:
		raise(&now.InputTokens, "input_tokens", "prompt_tokens")
		raise(&now.CachedInputTokens, "input_tokens_details.cached_tokens", "prompt_tokens_details.cached_tokens")
		raise(&now.ReasoningTokens, "output_tokens_details.reasoning_tokens", "completion_tokens_details.reasoning_tokens")
		raise(&now.OutputTokens, "output_tokens", "completion_tokens")
		// xAI counts reasoning in the total, but not in the completion.
		now.OutputTokens = max(now.OutputTokens, usage.Get("total_tokens").Int()-now.InputTokens)
	}
	now.Model = cmp.Or(now.Model, part.Get("model").Str, part.Get("modelVersion").Str)
	return event.Usage{
		Provider: m.vendor.Name, Model: now.Model,
		InputTokens: now.InputTokens - before.InputTokens, OutputTokens: now.OutputTokens - before.OutputTokens,
		CachedInputTokens:     now.CachedInputTokens - before.CachedInputTokens,
		CacheWriteInputTokens: now.CacheWriteInputTokens - before.CacheWriteInputTokens,
		ReasoningTokens:       now.ReasoningTokens - before.ReasoningTokens,
	}
}
