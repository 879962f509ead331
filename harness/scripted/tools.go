package scripted

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/toolexec"
)

type object = map[string]any

// A spelling is one agent's name for a tool, with the arguments that it takes.
type spelling struct {
	tool string
	args object
}

// spellings lists the ways in which agents offer what a step asks for.
func spellings(step *Step) []spelling {
	switch {
	case step.Run != "":
		return []spelling{
			{"Bash", object{"command": step.Run}},
		}
	case step.Write != nil:
		return []spelling{
			{"Write", object{"file_path": step.Write.Path, "content": step.Write.Content}},
		}
	case step.Delegate != "":
		return []spelling{
			{"Agent", object{"description": "Scripted task", "prompt": step.Delegate}},
		}
	default:
		return []spelling{
			{"mcp__" + toolexec.ServerName + "__" + step.Call, step.Args},
			{step.Call, step.Args},
		}
	}
}

// toolCall returns the call that carries out a step with the tools that this agent offers.
func toolCall(step *Step, request *Request, fill func(string) string) (tool string, args []byte, err error) {
	filled := json.MarshalToFunc(func(encoder *jsontext.Encoder, text string) error {
		return encoder.WriteToken(jsontext.String(fill(text)))
	})
	candidates := spellings(step)
	for _, candidate := range candidates {
		if slices.ContainsFunc(request.Tools, func(t Tool) bool { return t.Name == candidate.tool }) {
			args, err := json.Marshal(candidate.args, json.WithMarshalers(filled), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
			return candidate.tool, args, err
		}
	}
	offered := make([]string, len(request.Tools))
	for i, tool := range request.Tools {
		offered[i] = tool.Name
	}
	return "", nil, fmt.Errorf("the script needs the tool %q, but the agent offers only %s", candidates[len(candidates)-1].tool, strings.Join(offered, ", "))
}
