package claude

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/adapter/jsonl"
	"github.com/berth-run/berth/harness/emit"
	"github.com/berth-run/berth/harness/event"
)

// A stream is the message that the model is sending. Its blocks come one after another.
type stream struct {
	messageID string
	complete  bool // the model has said why it stopped
	// block is nil until the current block has something to show.
	block *emit.Span
	// unconfirmed is a call that was streamed but that the CLI has not yet taken up.
	unconfirmed *emit.Span
}

func (t *turnState) streamEvent(turn *adapter.Turn, line *jsonl.Line) {
	// Deltas are most of the traffic, so their lines are walked only once.
	var body, delta gjson.Result
	var kind string
	for key, value := range line.Root.All() {
		if key.Str == "event" {
			body = value
		} else if key.Str == "parent_tool_use_id" {
			if value.Str != "" {
				return // a subagent's blocks are taken whole
			}
			if body.Exists() {
				break
			}
		}
	}
	for key, value := range body.All() {
		switch key.Str {
		case "type":
			kind = value.Str
		case "delta":
			delta = value
		}
	}
	s := &t.stream
	switch kind {
	case "content_block_delta":
		s.delta(turn, line, delta)
	case "content_block_start":
		s.closeBlock()
		if block := body.Get("content_block"); block.Get("type").Str == "tool_use" {
			s.block = startCall(turn, block, nil)
			s.unconfirmed = s.block
		}
	case "content_block_stop":
		s.closeBlock()
	case "message_start":
		s.abandon()
		s.messageID = strings.Clone(body.Get("message.id").Str)
	case "message_delta":
		s.complete = true
	case "message_stop":
		if !s.complete && !t.interrupted {
			s.abandon()
			turn.Custom(event.Retry{Reason: "the model's answer broke off"})
		}
	}
}

func (s *stream) delta(turn *adapter.Turn, line *jsonl.Line, delta gjson.Result) {
	for key, value := range delta.All() {
		if key.Str != "text" && key.Str != "thinking" && key.Str != "partial_json" || value.Str == "" {
			continue
		}
		if s.block == nil && key.Str == "text" {
			s.block = turn.StartText(nil)
		} else if s.block == nil && key.Str == "thinking" {
			s.block = turn.StartReasoning(nil)
		}
		for piece := range line.Text(value) {
			s.block.Delta(piece)
		}
		return
	}
}

func (s *stream) closeBlock() {
	s.block.Close()
	s.block = nil
}

// abandon ends what is left of a message that the CLI has given up.
func (s *stream) abandon() {
	s.block.Interrupt()
	s.unconfirmed.Interrupt()
	*s = stream{}
}

// repeats reports whether a whole message has already been streamed.
func (s *stream) repeats(message gjson.Result) bool {
	if s.messageID == "" || message.Get("id").Str != s.messageID {
		s.abandon()
		return false
	}
	s.unconfirmed = nil
	return true
}
