package main

import (
	"fmt"
	"strings"
)

// The lines here have the members, the order and so the length of the real CLI's.

const lineID = "5b0c1a9e-7d52-4f6b-9c33-0e8a2f41d7c6"

func (a *agent) line(format string, args ...any) { fmt.Fprintf(a.out, format+"\n", args...) }

func (a *agent) newID(prefix string) string {
	a.ids++
	return fmt.Sprintf("%s_%024d", prefix, a.ids)
}

func (a *agent) streamLine(message, format string, args ...any) string {
	return fmt.Sprintf(`{"type":"stream_event","event":%s,"session_id":%q,"parent_tool_use_id":null,"uuid":%q,"api_message_id":%q}`+"\n",
		fmt.Sprintf(format, args...), a.session, lineID, message)
}

func (a *agent) write(text string) { must(a.out.WriteString(text)) }

func (a *agent) beginMessage(block string) (message string) {
	message = a.newID("msg")
	a.write(a.streamLine(message, `{"type":"message_start","message":{"id":%q,"role":"assistant","content":[]}}`, message))
	a.write(a.streamLine(message, `{"type":"content_block_start","index":0,"content_block":%s}`, block))
	return message
}

func (a *agent) beginText() (message string) { return a.beginMessage(`{"type":"text","text":""}`) }

func (a *agent) textDelta(message, text string) string {
	return a.streamLine(message, `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":%s}}`, quote(text))
}

func (a *agent) endMessage(message, block string) {
	a.line(`{"type":"assistant","message":{"id":%q,"role":"assistant","content":[%s]},"parent_tool_use_id":null,"session_id":%q}`,
		message, block, a.session)
	a.write(a.streamLine(message, `{"type":"content_block_stop","index":0}`))
	a.write(a.streamLine(message, `{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`))
	a.write(a.streamLine(message, `{"type":"message_stop"}`))
}

func (a *agent) endText(message, whole string) {
	a.endMessage(message, fmt.Sprintf(`{"type":"text","text":%s}`, quote(whole)))
}

func (a *agent) say(pieces ...string) {
	message := a.beginText()
	for _, piece := range pieces {
		a.write(a.textDelta(message, piece))
	}
	a.endText(message, strings.Join(pieces, ""))
}

func (a *agent) toolUse(name string, args ...string) (id string) {
	id = a.newID("toolu")
	block := fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, id, name)
	message := a.beginMessage(block)
	for _, piece := range args {
		a.write(
			a.streamLine(message, `{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":%s}}`,
				quote(piece)),
		)
	}
	a.endMessage(message, block)
	return id
}

// toolResult takes its content as JSON.
func (a *agent) toolResult(id string, content []byte, failed bool) {
	a.write(`{"type":"user","message":{"role":"user","content":[{"tool_use_id":"` + id + `","type":"tool_result","content":`)
	must(a.out.Write(content))
	a.line(`,"is_error":%t}]},"parent_tool_use_id":null,"session_id":%q,"uuid":%q}`, failed, a.session, lineID)
}

func (a *agent) result() {
	a.finished = true
	a.line(
		`{"session_id":%q,"usage":{"input_tokens":3,"output_tokens":2},"is_error":false,`+
			`"subtype":"success","terminal_reason":"completed","result":"",`+
			`"type":"result","model_usage_since_last_result":{"stand-in":{"inputTokens":3,"outputTokens":2}}}`,
		a.session,
	)
}
