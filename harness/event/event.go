// Package event is the vocabulary of a run: AG-UI 1.0 events, one JSON object a
// line, and the run record that sums them up. Its Writer produces only streams
// that are well-formed and free of secrets.
package event

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxLineBytes is the longest that an event's line can be, with its newline.
const MaxLineBytes = 3 << 19

// MaxModels bounds the usage entries of a final event.
const MaxModels = 64

// A Type is an AG-UI event type.
type Type string

// The types that Berth emits.
const (
	RunStarted              Type = "RUN_STARTED"
	RunFinished             Type = "RUN_FINISHED"
	RunError                Type = "RUN_ERROR"
	TextMessageStart        Type = "TEXT_MESSAGE_START"
	TextMessageContent      Type = "TEXT_MESSAGE_CONTENT"
	TextMessageEnd          Type = "TEXT_MESSAGE_END"
	ReasoningStart          Type = "REASONING_START"
	ReasoningMessageStart   Type = "REASONING_MESSAGE_START"
	ReasoningMessageContent Type = "REASONING_MESSAGE_CONTENT"
	ReasoningMessageEnd     Type = "REASONING_MESSAGE_END"
	ReasoningEnd            Type = "REASONING_END"
	ToolCallStart           Type = "TOOL_CALL_START"
	ToolCallArgs            Type = "TOOL_CALL_ARGS"
	ToolCallEnd             Type = "TOOL_CALL_END"
	ToolCallResult          Type = "TOOL_CALL_RESULT"
	SubagentStarted         Type = "SUBAGENT_STARTED"
	SubagentFinished        Type = "SUBAGENT_FINISHED"
	SubagentError           Type = "SUBAGENT_ERROR"
	StepStarted             Type = "STEP_STARTED"
	StepFinished            Type = "STEP_FINISHED"
	Custom                  Type = "CUSTOM"
)

// Names of CUSTOM events. docs/protocol.md gives their values.
const (
	// SessionIDSuffix follows the harness's name.
	SessionIDSuffix   = ".session-id"
	ApprovalRequested = "approval-requested"
	SandboxFile       = "sandbox.file"
	FileChanged       = "file.changed"

	ApprovalResolved = "berth.approval-resolved"
	PolicyDenied     = "berth.policy-denied"
	Message          = "berth.message"
	MessageDropped   = "berth.message-dropped"
	StepOutput       = "berth.step-output"
	FilesOmitted     = "berth.files-omitted"
	DiffUnavailable  = "berth.diff-unavailable"
	Plan             = "berth.plan"
	Heartbeat        = "berth.heartbeat"
	ModelRetry       = "berth.model-retry"
	SessionLost      = "berth.session-lost"
	Compacted        = "berth.compacted"
	UnreadableLine   = "berth.unreadable-line"
)

// ToolFailed is the State of a TOOL_CALL_RESULT that reports an error.
const ToolFailed = "output-error"

// An Event is a decoded line. Which fields are set depends on Type.
type Event struct {
	Type      Type  `json:"type"`
	Timestamp int64 `json:"timestamp,omitzero"` // epoch milliseconds

	RunID    string `json:"runId,omitempty"`
	ThreadID string `json:"threadId,omitempty"`

	MessageID        string `json:"messageId,omitempty"`
	ToolCallID       string `json:"toolCallId,omitempty"`
	ToolCallName     string `json:"toolCallName,omitempty"`
	SubagentRunID    string `json:"subagentRunId,omitempty"`
	ParentToolCallID string `json:"parentToolCallId,omitempty"`
	StepName         string `json:"stepName,omitempty"`

	Delta       string `json:"delta,omitempty"`
	Content     string `json:"content,omitempty"`
	State       string `json:"state,omitempty"`
	Description string `json:"description,omitempty"`

	// Name is that of a CUSTOM event or a subagent.
	Name  string         `json:"name,omitempty"`
	Value jsontext.Value `json:"value,omitzero"`

	Message string  `json:"message,omitempty"`
	Code    Code    `json:"code,omitempty"`
	Outcome Outcome `json:"outcome,omitzero"`
	Usage   []Usage `json:"usage,omitempty"`

	Metadata struct {
		Berth Metadata `json:"berth,omitzero"`
	} `json:"metadata,omitzero"`
}

// An Outcome qualifies RUN_FINISHED. Its Type is "cancelled", or empty for success.
type Outcome struct {
	Type string `json:"type"`
}

// Metadata is what Berth adds to an event, under metadata.berth.
type Metadata struct {
	// Host marks the start of a call to a host tool.
	Host bool `json:"host,omitzero"`
	// Failed repeats a result's ToolFailed, which is TanStack AI's and which AG-UI's own client removes.
	Failed bool `json:"failed,omitzero"`
	Cut    *Cut `json:"cut,omitzero"`
}

// A Cut says that an event holds only the beginning of its content.
type Cut struct {
	// Bytes is the length of the whole content.
	Bytes int64 `json:"bytes"`
	// Route serves it whole. It is empty if the content could not be stored.
	Route string `json:"route,omitempty"`
}

// Usage is what one run spent on one model. The cached and reasoning counts are
// parts of the input and output counts.
type Usage struct {
	Provider              string  `json:"provider,omitempty"`
	Model                 string  `json:"model,omitempty"`
	InputTokens           int64   `json:"inputTokens"`
	OutputTokens          int64   `json:"outputTokens"`
	TotalTokens           int64   `json:"totalTokens"`
	CachedInputTokens     int64   `json:"cachedInputTokens"`
	CacheWriteInputTokens int64   `json:"cacheWriteInputTokens"`
	ReasoningTokens       int64   `json:"reasoningTokens"`
	CostUSD               float64 `json:"costUsd,omitzero"`
}

// Add adds the counts and the cost of more.
func (u *Usage) Add(more Usage) {
	u.InputTokens += more.InputTokens
	u.OutputTokens += more.OutputTokens
	u.TotalTokens += more.TotalTokens
	u.CachedInputTokens += more.CachedInputTokens
	u.CacheWriteInputTokens += more.CacheWriteInputTokens
	u.ReasoningTokens += more.ReasoningTokens
	u.CostUSD += more.CostUSD
}

// Parse decodes one line.
func Parse(line []byte) (Event, error) {
	var e Event
	err := json.Unmarshal(line, &e)
	return e, err
}

// Final reports whether e is the last event of its run.
func (e *Event) Final() bool { return e.Type == RunFinished || e.Type == RunError }

// Status returns the status of a run whose latest event is e.
func (e *Event) Status() Status {
	switch {
	case e.Type == RunError:
		return Failed
	case e.Type != RunFinished:
		return Running
	case e.Outcome.Type == "cancelled":
		return Aborted
	default:
		return Completed
	}
}
