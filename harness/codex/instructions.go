package codex

import (
	"encoding/base64"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/adapter/rpc"
	"github.com/berth-run/berth/harness/event"
)

const (
	// maxCatalogueBytes is many times the size of the CLI's list of models.
	maxCatalogueBytes = 16 << 20
	// maxProjectDocBytes is where Codex itself cuts AGENTS.md.
	maxProjectDocBytes = 32 << 10
)

// composeInstructions works out the session's base instructions: Codex's own for the model,
// then the system prompt. Developer instructions would be simpler, but they become part of the
// history, and no later run could change them. A resumed session is always given instructions,
// or it would keep those that it began with.
func (c *conversation) composeInstructions(then func(instructions string)) {
	c.readProjectDoc(func(doc string) {
		added := strings.TrimSpace(c.config.SystemPrompt + "\n\n" + doc)
		if added == "" && c.config.ResumeID == "" {
			then("")
			return
		}
		// No method returns the instructions, so the CLI is asked to print its catalogue.
		c.call("command/exec", object{
			"command": []string{program, "debug", "models", "--bundled"}, "outputBytesCap": maxCatalogueBytes,
			"disableTimeout": true, "sandboxPolicy": object{"type": "dangerFullAccess"},
		}, func(turn *adapter.Turn, reply rpc.Reply) {
			catalogue, _ := reply.Line.String(reply.Result.Get("stdout"), maxCatalogueBytes)
			own := ownInstructions(catalogue, c.config.Model)
			if own == "" {
				turn.Abort(
					event.Failf(event.AgentError,
						"`codex debug models` gave no instructions to add the system prompt to: %s", reply.Result.Get("stderr").Str),
				)
				return
			}
			then(strings.TrimSpace(own + "\n\n" + added))
		})
	})
}

// ownInstructions finds a model as Codex does, by the longest name that its own begins with. An
// unknown model has plain tools, so it gets the instructions of a known one that has too.
func ownInstructions(catalogue, model string) string {
	var best gjson.Result
	longest := 0
	model = model[strings.LastIndexByte(model, '/')+1:]
	for entry := range gjson.Get(catalogue, "models").Values() {
		if slug := entry.Get("slug").Str; strings.HasPrefix(model, slug) && len(slug) > longest {
			best = entry
			longest = len(slug)
		} else if longest == 0 && (!best.Exists() || entry.Get("tool_mode").Str == "") {
			best = entry
		}
	}
	return best.Get("base_instructions").Str
}

// readProjectDoc gets the workspace's AGENTS.md if there is a policy. The project is then
// untrusted, and Codex would leave the file out. The CLI reads it, with the agent's rights.
func (c *conversation) readProjectDoc(then func(doc string)) {
	if c.config.Policy == nil {
		then("")
		return
	}
	c.peer.Call("fs/readFile", object{"path": filepath.Join(c.config.Workdir, "AGENTS.md")}, func(_ *adapter.Turn, reply rpc.Reply) {
		limit := base64.StdEncoding.EncodedLen(maxProjectDocBytes)
		var encoded strings.Builder
		for piece := range reply.Line.Text(reply.Result.Get("dataBase64")) {
			encoded.WriteString(piece[:min(len(piece), limit-encoded.Len())])
			if encoded.Len() == limit {
				break
			}
		}
		if doc, _ := base64.StdEncoding.DecodeString(encoded.String()); len(doc) > 0 {
			then("# The workspace's AGENTS.md\n\n" + string(doc))
		} else {
			then("") // it need not exist
		}
	})
}
