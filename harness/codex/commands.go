package codex

import (
	"bytes"
	"iter"
	"path"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"mvdan.cc/sh/v3/shell"

	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/adapter/jsonl"
	"github.com/berth-run/berth/harness/emit"
	"github.com/berth-run/berth/harness/policy"
)

// maxKeptOutputBytes bounds what is shown of a command that outlives the turn.
const maxKeptOutputBytes = 64 << 10

var (
	shells    = []string{"bash", "sh", "zsh"}
	shellDirs = []string{"/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"}
)

// script returns what the model asked to run, which Codex reports as the quoted arguments
// of a shell. Anything but a system shell stays in the command, to be judged with it.
func script(command string) string {
	if len(command) > policy.MaxCommandBytes {
		return command
	}
	words, err := shell.Fields(command, func(string) string { return "" })
	if err != nil || len(words) != 3 || words[1] != "-c" || !slices.Contains(shells, path.Base(words[0])) ||
		!slices.Contains(shellDirs, path.Dir(words[0])) {
		return command
	}
	return words[2]
}

func commandArgs(line *jsonl.Line, item gjson.Result, workdir string) iter.Seq[string] {
	command, fits := line.String(item.Get("command"), policy.MaxCommandBytes)
	if !fits {
		return members(line, item, "command", "cwd")
	}
	args := object{"command": script(command)}
	if cwd := item.Get("cwd").Str; cwd != workdir {
		args["cwd"] = cwd
	}
	encoded, _ := json.Marshal(args, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // only strings are here
	return emit.Whole(string(encoded))
}

func (t *turnState) keepOutput(line *jsonl.Line, params gjson.Result) {
	if call := t.call(params.Get("itemId").Str); call != nil {
		for piece := range line.Text(params.Get("delta")) {
			call.output = append(call.output, piece[:min(len(piece), maxKeptOutputBytes-len(call.output))]...)
		}
	}
}

// stillRunning is the result of a command that outlives the turn. It shows whole lines only,
// since the rest could end inside a secret.
func stillRunning(output []byte) iter.Seq[string] {
	return emit.Whole("Still running\n" + string(output[:bytes.LastIndexByte(output, '\n')+1]))
}

// typed shows input to a running command as a call of its own. What follows is in that command's result.
func (c *conversation) typed(turn *adapter.Turn, a *agent, line *jsonl.Line, params gjson.Result) {
	if params.Get("stdin").Str == "" { // the model only looked for more output
		return
	}
	span := turn.StartCall(emit.Call{ID: uuid.NewString(), Name: "write_stdin"}, c.subagent(turn, a))
	span.Deltas(members(line, params, "stdin", "itemId"))
	span.Close()
	span.Result(emit.Whole("completed"), false)
}
