package harness

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/harness/policy"
	"github.com/berth-run/berth/toolexec"
)

// A Request starts a run. It is the body of POST /run; docs/protocol.md describes each field.
type Request struct {
	RunID     string    `json:"runId"`
	ThreadID  string    `json:"threadId"`
	Harness   string    `json:"harness"`
	Model     string    `json:"model"`
	Messages  []Message `json:"messages"`
	Workspace Workspace `json:"workspace"`

	Tools              []toolexec.Descriptor `json:"toolDescriptors"`
	ToolExecURL        string                `json:"toolExecUrl,omitempty"`
	ToolExecToken      string                `json:"toolExecToken,omitempty"`
	ToolExecIdempotent bool                  `json:"toolExecIdempotent,omitzero"`

	// SecretValues holds model keys and the values of declared secrets, by name.
	SecretValues  map[string]string `json:"secretValues,omitempty"`
	SystemPrompts []string          `json:"systemPrompts,omitempty"`
	Env           map[string]string `json:"env,omitempty"`
	Workdir       string            `json:"workdir,omitempty"`
	TimeoutMs     int64             `json:"timeoutMs,omitzero"`

	Policy            *policy.Policy `json:"policy,omitzero"`
	ApprovalTimeoutMs int64          `json:"approvalTimeoutMs,omitzero"`

	Notices []Notice `json:"notices,omitempty"`
	// Traceparent and Tracestate are W3C Trace Context's. They default to the request's headers of those names.
	Traceparent string `json:"traceparent,omitempty"`
	Tracestate  string `json:"tracestate,omitempty"`
}

// A Notice is a CUSTOM event of the orchestrator's, which follows RUN_STARTED.
type Notice struct {
	Name  string `json:"name"`
	Value any    `json:"value"`
}

// UseTools gives the run the tools of a handler that berthd can reach at url.
func (r *Request) UseTools(handler *toolexec.Handler, url string) {
	r.Tools = handler.Descriptors()
	r.ToolExecURL = url
	r.ToolExecToken = handler.Token()
	r.ToolExecIdempotent = true
}

// A Message is one entry of a thread's history.
type Message struct {
	Role      string     `json:"role"`
	Content   Content    `json:"content"`
	ToolCalls []ToolCall `json:"toolCalls,omitempty"`
}

// UserMessage returns a message from the user that is only text.
func UserMessage(text string) Message {
	return Message{Role: "user", Content: Content{{Type: "text", Text: text}}}
}

// A ToolCall is a call that an assistant message made.
type ToolCall struct {
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// Content is a message's parts. On the wire it may also be a string or null.
type Content []Part

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (c *Content) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	switch decoder.PeekKind() {
	case '"':
		*c = Content{{Type: "text"}}
		return json.UnmarshalDecode(decoder, &(*c)[0].Text)
	case '{': // an AG-UI activity message
		*c = Content{{Type: "object"}}
		return decoder.SkipValue()
	default:
		return json.UnmarshalDecode(decoder, (*[]Part)(c))
	}
}

// A Part is text or an image. In the prompt that an adapter is given, text is always in Text.
type Part struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	// Content is where TanStack AI puts text.
	Content string      `json:"content,omitempty"`
	Source  ImageSource `json:"source,omitzero"`
}

// An ImageSource is base64 data (Type "data") or a URL (Type "url").
type ImageSource struct {
	Type     string `json:"type"`
	Value    string `json:"value"`
	MimeType string `json:"mimeType,omitempty"`
}
