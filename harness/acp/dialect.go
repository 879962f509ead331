package acp

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/adapter/jsonl"
	"github.com/berth-run/berth/harness/adapter/rpc"
	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/harness/emit"
	"github.com/berth-run/berth/harness/policy"
	"github.com/berth-run/berth/toolexec"
)

// A dialect is how one agent fills in what ACP leaves open. Each embeds standard, and replaces
// only what its agent does otherwise.
type dialect interface {
	toolReader
	extensions
}

// A toolReader reads ACP's ToolCall, which is made for display.
type toolReader interface {
	// name is given the first mention of a call. A host tool's name is its plain one.
	name(line *jsonl.Line, toolCall gjson.Result) (name string, host bool)
	// arguments yields JSON, and can be read twice.
	arguments(line *jsonl.Line, call *call, toolCall gjson.Result) iter.Seq[string]
	// result may find a failure that the status does not show.
	result(line *jsonl.Line, toolCall gjson.Result) (text iter.Seq[string], failed bool)
	// action reads a request for permission. It has no Kind if the tool only reads or plans.
	action(line *jsonl.Line, call *call, toolCall gjson.Result) policy.Action
	// asksEarly reports that the arguments will follow that request, unprompted.
	asksEarly(call *call) bool
}

// extensions are what an agent adds to the protocol.
type extensions interface {
	// extendSession adds to session/new or session/load. An error means that the session is gone.
	extendSession(params object) error
	extendPrompt(params object)
	// literal returns a text in a form in which the agent expands nothing.
	literal(text string) string
	extendRefusal(response object, reason string)
	// extension handles a method that ACP does not define, or returns false.
	extension(turn *adapter.Turn, message rpc.Message) bool
	// steer is as in adapter.Steerer.
	steer(prompt []harness.Part, taken func(bool))
	// thought returns a piece of reasoning without what the agent has added to it.
	thought(text string) string
	// observe is shown the model's answers during a turn.
	observe(seen broker.Observation)
}

// standard is ACP as it is specified.
type standard struct{ *conversation }

// hostPrefixes are how agents spell the bridge's name before a tool's.
var hostPrefixes = []string{
	"mcp__" + toolexec.ServerName + "__", "mcp_" + toolexec.ServerName + "_",
	toolexec.ServerName + "__", toolexec.ServerName + "_", toolexec.ServerName + "/",
}

// hostTool returns the plain name of a host tool, or else the name as it is.
func (c *conversation) hostTool(name string, prefixes ...string) (string, bool) {
	for _, prefix := range prefixes {
		plain, prefixed := strings.CutPrefix(name, prefix)
		if prefixed && slices.ContainsFunc(c.config.Tools, func(tool toolexec.Descriptor) bool { return tool.Name == plain }) {
			return plain, true
		}
	}
	return name, false
}

// name goes by the kind where the title is prose, or a command that could pose as a host tool.
func (s standard) name(_ *jsonl.Line, toolCall gjson.Result) (string, bool) {
	title := toolCall.Get("title").Str
	kind := cmp.Or(toolCall.Get("kind").Str, "other")
	if kind != "other" {
		return kind, false
	}
	return s.hostTool(cmp.Or(title, kind), hostPrefixes...)
}

func (standard) arguments(line *jsonl.Line, call *call, toolCall gjson.Result) iter.Seq[string] {
	if input := toolCall.Get("rawInput"); input.IsObject() {
		return line.Raw(input)
	}
	return emit.Whole(call.input)
}

func (standard) result(line *jsonl.Line, toolCall gjson.Result) (iter.Seq[string], bool) {
	if content := toolCall.Get("content"); content.Get("0").Exists() {
		return contentText(line, content), false
	}
	return adapter.ContentText(line, toolCall.Get("rawOutput")), false
}

func (standard) action(line *jsonl.Line, call *call, toolCall gjson.Result) policy.Action {
	switch call.kind {
	case "execute":
		if command := toolCall.Get("rawInput.command"); command.Exists() {
			return adapter.CommandAction(line, command)
		}
		return policy.Action{Kind: policy.Command, Command: call.command}
	case "edit", "delete", "move":
		var paths []gjson.Result
		for location := range gjson.Parse(call.locations).Values() {
			paths = append(paths, location.Get("path"))
		}
		return writeAction(&jsonl.Line{}, paths...)
	case "fetch":
		return policy.Action{Kind: policy.Network}
	case "read", "think":
		return policy.Action{}
	default: // a search may be of the web
		return policy.Action{Kind: policy.Other}
	}
}

func (standard) asksEarly(*call) bool                      { return false }
func (standard) extendSession(object) error                { return nil }
func (standard) extendPrompt(object)                       {}
func (standard) literal(text string) string                { return text }
func (standard) extendRefusal(object, string)              {}
func (standard) extension(*adapter.Turn, rpc.Message) bool { return false }
func (standard) steer(_ []harness.Part, taken func(bool))  { taken(false) }
func (standard) thought(text string) string                { return text }
func (standard) observe(broker.Observation)                {}
