package scripted

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// chat is the Chat Completions API, as Grok Build speaks it.
type chat struct{}

func (chat) serves(path string) bool { return path == "/v1/chat/completions" }

func (chat) spellings(step *Step, request *Request) []spelling {
	switch {
	case step.Run != "":
		return []spelling{{"run_terminal_command", object{"command": step.Run, "description": "Scripted command"}}}
	case step.Write != nil:
		return []spelling{{"write", object{"file_path": step.Write.Path, "content": step.Write.Content}}}
	case step.Delegate != "":
		return []spelling{{"spawn_subagent", object{"description": "Scripted task", "prompt": step.Delegate, "background": false}}}
	case step.Server == "" && slices.ContainsFunc(request.Tools, func(t Tool) bool { return t.Name == step.Call }):
		return []spelling{{step.Call, step.Args}}
	default: // MCP tools are not listed, but reached through this one
		return []spelling{{"use_tool", object{"tool_name": step.server() + "__" + step.Call, "tool_input": step.Args}}}
	}
}

func (chat) parse(_ *http.Request, body []byte) Request {
	fields := gjson.ParseBytes(body).Map()
	r := Request{Model: fields["model"].Str, streamed: fields["stream"].Bool()}
	if !fields["tool_choice"].IsObject() { // a forced call is how the agent asks for a title
		for tool := range fields["tools"].Values() {
			function := tool.Get("function")
			r.Tools = append(r.Tools,
				Tool{Name: function.Get("name").Str, Description: function.Get("description").Str, Schema: function.Get("parameters").Raw})
		}
	}
	for message := range fields["messages"].Values() {
		switch texts := textsOf(message.Get("content")); message.Get("role").Str {
		case "system", "developer":
			r.System += strings.Join(texts, "\n")
		case "assistant":
			r.Replies++
		case "tool":
			r.result(texts)
		case "user":
			for i, text := range texts {
				if _, query, wrapped := strings.Cut(text, "<user_query>\n"); wrapped {
					texts[i], _, _ = strings.Cut(query, "</user_query>")
				}
			}
			r.user(texts)
		}
	}
	return r
}

func (chat) refuse(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, object{"error": object{"type": "scripted_error", "message": message}})
}

func (chat) begin(w http.ResponseWriter, request *Request) replyWriter {
	return &chatReply{w: w, request: request, id: newID("chatcmpl-"), message: object{"role": "assistant"}, finishReason: "stop"}
}

type chatReply struct {
	w            http.ResponseWriter
	request      *Request
	id           string
	message      object
	finishReason string
}

func (r *chatReply) envelope(kind string, choice object) object {
	choice["index"] = 0
	return object{"id": r.id, "object": kind, "created": time.Now().Unix(), "model": r.request.Model, "choices": []object{choice}}
}

func (r *chatReply) delta(field string, value any) {
	if r.request.streamed {
		sendEvent(r.w, "", encode(r.envelope("chat.completion.chunk", object{"delta": object{"role": "assistant", field: value}})))
	}
}

func (r *chatReply) text(field, text string) {
	for piece := range pieces(text) {
		r.delta(field, piece)
	}
	earlier, _ := r.message[field].(string)
	r.message[field] = earlier + text
}

func (r *chatReply) say(text string) { r.text("content", text) }

func (r *chatReply) think(text string) { r.text("reasoning_content", text) }

func (r *chatReply) call(tool string, args []byte) {
	calls := []object{{"index": 0, "id": newID("call_"), "type": "function", "function": object{"name": tool, "arguments": string(args)}}}
	r.message["tool_calls"] = calls
	r.finishReason = "tool_calls"
	r.delta("tool_calls", calls)
}

func (r *chatReply) end(u usage) {
	spent := object{"prompt_tokens": u.input, "completion_tokens": u.output, "total_tokens": u.input + u.output}
	if !r.request.streamed {
		whole := r.envelope("chat.completion", object{"message": r.message, "finish_reason": r.finishReason})
		whole["usage"] = spent
		writeJSON(r.w, http.StatusOK, whole)
		return
	}
	last := r.envelope("chat.completion.chunk", object{"delta": object{}, "finish_reason": r.finishReason})
	last["usage"] = spent
	sendEvent(r.w, "", encode(last))
	sendEvent(r.w, "", []byte("[DONE]"))
}
