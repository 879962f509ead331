// Package rpc is the client's half of line-delimited JSON-RPC, for adapters. It has no
// goroutine: replies are handled in the order in which the agent printed them.
package rpc

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/adapter/jsonl"
)

// A Reply is the answer to a call. Exactly one of Result and Error exists.
type Reply struct {
	Line          *jsonl.Line
	Result, Error gjson.Result
}

// A Message is a request or a notification from the agent.
type Message struct {
	Line   *jsonl.Line
	Method string
	Params gjson.Result
	// ID is nil for a notification. It stays valid after the line, so a request can be answered later.
	ID jsontext.Value
}

// A Peer is the agent, as a JSON-RPC peer.
type Peer struct {
	send    func(any)
	calls   int64
	pending map[int64]func(*adapter.Turn, Reply)
}

// NewPeer returns a Peer that writes with an adapter's send.
func NewPeer(send func(any)) *Peer {
	return &Peer{send: send, pending: map[int64]func(*adapter.Turn, Reply){}}
}

type envelope struct {
	Version string `json:"jsonrpc"`
	ID      any    `json:"id,omitzero"`
	Method  string `json:"method,omitzero"`
	Params  any    `json:"params,omitzero"`
	Result  any    `json:"result,omitzero"`
	Error   any    `json:"error,omitzero"`
}

// Call sends a request. Then, which may be nil, gets the reply.
func (p *Peer) Call(method string, params any, then func(*adapter.Turn, Reply)) {
	p.calls++
	if then != nil {
		p.pending[p.calls] = then
	}
	p.send(envelope{Version: "2.0", ID: p.calls, Method: method, Params: params})
}

// Notify sends a notification.
func (p *Peer) Notify(method string, params any) {
	p.send(envelope{Version: "2.0", Method: method, Params: params})
}

// Respond answers a request.
func (p *Peer) Respond(id jsontext.Value, result any) {
	p.send(envelope{Version: "2.0", ID: id, Result: result})
}

// Decline answers a request that the adapter does not handle, so that the agent does not wait for ever.
func (p *Peer) Decline(id jsontext.Value) {
	const methodNotFound = -32601
	p.send(envelope{Version: "2.0", ID: id, Error: map[string]any{"code": methodNotFound, "message": "there is nobody to answer this"}})
}

// Dispatch hands a reply to its caller, or returns the line as a Message.
func (p *Peer) Dispatch(turn *adapter.Turn, line *jsonl.Line) (message Message, isMessage bool) {
	reply := Reply{Line: line}
	var id gjson.Result
	for key, value := range line.Root.All() {
		switch key.Str {
		case "id":
			id = value
		case "method":
			message.Method = value.Str
		case "params":
			message.Params = value
		case "result":
			reply.Result = value
		case "error":
			reply.Error = value
		}
	}
	if message.Method != "" {
		message.Line = line
		if id.Type != gjson.Null {
			message.ID = jsontext.Value(strings.Clone(id.Raw))
		}
		return message, true
	}
	if then := p.pending[id.Int()]; then != nil && reply.Result.Exists() != reply.Error.Exists() {
		delete(p.pending, id.Int())
		then(turn, reply)
	}
	return Message{}, false
}
