package claude

import (
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/toolexec"
)

type object = map[string]any

// A replyHandler takes the body of a successful control response.
type replyHandler func(turn *harness.Turn, reply gjson.Result)

// A conversation is the state of one CLI process.
type conversation struct {
	config *harness.SessionConfig
	send   func(any)

	requests int
	pending  map[string]replyHandler
	turn     *turnState // nil unless a prompt is being answered
}

// request sends a control request. With no handler, its answer is ignored.
func (c *conversation) request(body object, then replyHandler) {
	c.requests++
	id := "berth-" + strconv.Itoa(c.requests)
	if then != nil {
		c.pending[id] = then
	}
	c.send(object{"type": "control_request", "request_id": id, "request": body})
}

func (c *conversation) controlResponse(turn *harness.Turn, response gjson.Result) {
	id := response.Get("request_id").Str
	then := c.pending[id]
	if then == nil {
		return
	}
	delete(c.pending, id)
	if response.Get("subtype").Str != "success" {
		turn.Abort(event.Failf(event.AgentError, "Claude Code refused a request: %s", response.Get("error").String()))
		return
	}
	then(turn, response.Get("response"))
}

// controlRequest answers a question from the CLI, which would otherwise wait for ever.
func (c *conversation) controlRequest(root gjson.Result) {
	c.send(object{"type": "control_response", "response": object{
		"subtype": "error", "request_id": root.Get("request_id").Str, "error": "there is nobody to answer this",
	}})
}

// Open implements harness.Conversation.
func (c *conversation) Open(*harness.Turn) {
	initialize := object{"subtype": "initialize"}
	if c.config.SystemPrompt != "" {
		initialize["appendSystemPrompt"] = c.config.SystemPrompt
	}
	bridge := c.config.Bridge
	c.request(initialize, func(turn *harness.Turn, _ gjson.Result) {
		if bridge == nil {
			turn.Ready()
		}
	})
	if bridge == nil {
		return
	}
	servers := object{toolexec.ServerName: object{
		"type": "http", "url": bridge.URL, "headers": object{"Authorization": "Bearer " + bridge.Token},
		"alwaysLoad": true, "timeout": toolexec.CallTimeout.Milliseconds(),
	}}
	c.request(object{"subtype": "mcp_set_servers", "servers": servers}, func(turn *harness.Turn, reply gjson.Result) {
		if problem := reply.Get("errors." + toolexec.ServerName); problem.Exists() {
			turn.Abort(event.Failf(event.BridgeUnreachable, "Claude Code could not connect to the host tools: %s", problem.String()))
			return
		}
		turn.Ready()
	})
}

// Prompt implements harness.Conversation.
func (c *conversation) Prompt(_ *harness.Turn, prompt []harness.Part) {
	c.turn = &turnState{}
	content := make([]object, len(prompt))
	for i, part := range prompt {
		switch source := part.Source; {
		case part.Type == "text":
			content[i] = object{"type": "text", "text": part.Text}
		case source.Type == "url":
			content[i] = object{"type": "image", "source": object{"type": "url", "url": source.Value}}
		default:
			content[i] = object{"type": "image", "source": object{"type": "base64", "media_type": source.MimeType, "data": source.Value}}
		}
	}
	// client_composed keeps the text as text: /clear runs no command, and @path reads no file.
	c.send(object{"type": "user", "client_composed": true, "message": object{"role": "user", "content": content}})
}

// Interrupt implements harness.Conversation.
func (c *conversation) Interrupt() {
	if c.turn != nil {
		c.turn.interrupted = true
	}
	c.request(object{"subtype": "interrupt"}, nil)
}
