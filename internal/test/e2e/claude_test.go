package e2e_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/policy"
	"github.com/berth-run/berth/harness/scripted"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/toolexec"
)

// These tests drive the real Claude Code.

const parrot = `
turns:
  - when: pid
    steps: [{run: echo $PPID}, {say: "{{result}}"}]
  - steps: [{say: "heard: {{prompt}}"}]`

func ask(prompt string) *harness.Request { return rig.Request("thread", prompt) }

func sessionID(log *rig.Log) string {
	return log.Custom("claude-code.session-id")[0].Get("sessionId").Str
}

func TestClaudeStreamsEveryKindOfEvent(t *testing.T) {
	b, model := withModel(t, `
turns:
  - when: helper
    steps: [{call: echo, args: {text: from below}}, {say: "the helper saw {{result}}"}]
  - steps:
      - think: Let me think this through.
      - say: First a command, 한글 too.
      - run: echo built-in; exit 3
      - call: echo
        args: {text: a long enough ping}
      - delegate: be a helper
      - say: All done.`)
	log := b.Run(rig.ServeTools(t, ask("go"), rig.Echo())).Succeeded()
	equal(t, "the reasoning", log.Deltas(event.ReasoningMessageContent), "Let me think this through.")
	equal(t, "the text", log.Text(), "First a command, 한글 too.the helper saw echo: from belowAll done.")
	contains(t, "the arguments", log.Deltas(event.ToolCallArgs), `{"text":"a long enough ping"}`)
	for _, kind := range []event.Type{event.ReasoningMessageContent, event.TextMessageContent, event.ToolCallArgs} {
		if n := len(log.Of(kind)); n < 4 {
			t.Errorf("%s came in %d pieces", kind, n)
		}
	}
	subagent := log.Of(event.SubagentStarted)[0]
	var calls []string
	for _, call := range log.Of(event.ToolCallStart) {
		calls = append(calls, fmt.Sprint(call.ToolCallName, call.Metadata.Berth.Host, call.SubagentRunID == subagent.SubagentRunID, call.ToolCallID == subagent.ParentToolCallID))
	}
	equal(t, "the calls", strings.Join(calls, ", "), "Bashfalse false false, echotrue false false, Agentfalse false true, echotrue true false")
	results := log.Of(event.ToolCallResult)
	equal(t, "the command's state", results[0].State, event.ToolFailed)
	contains(t, "the command's result", results[0].Content, "built-in")
	equal(t, "the host tool's result", results[1].Content+results[1].State, "echo: a long enough ping")
	equal(t, "finished subagents", len(log.Of(event.SubagentFinished)), 1)

	// Usage is this run's alone, and includes the subagent's.
	for calls := 0; calls < 12; calls += 6 {
		var want int64
		for _, request := range model.Requests()[calls:] {
			want += int64(len(request.Body)+3) / 4
		}
		if usage := log.Final().Usage; len(usage) != 1 || usage[0].InputTokens != want || usage[0].CostUSD <= 0 || usage[0].Model != "claude-sonnet-4-5" {
			t.Errorf("usage is %+v, want %d tokens in", usage, want)
		}
		log = b.Run(rig.ServeTools(t, ask("go"), rig.Echo())).Succeeded()
	}
}

func TestClaudeStaysWarmAndResumes(t *testing.T) {
	b, model := withModel(t, parrot)
	first := b.Run(ask("pid, and remember turn 0")).Succeeded()
	equal(t, "the follow-up's process", b.Run(ask("pid, and remember turn 1")).Text(), first.Text())
	for turn, disturb := range []func(pid int){
		func(pid int) { rig.Check(t, syscall.Kill(pid, syscall.SIGKILL)) },
		func(int) { b.Restart(t) },
		func(int) { b.Stop(syscall.SIGKILL); b.Start(t) },
	} {
		before := pids(t, b.Run(ask(fmt.Sprint("pid, and remember turn ", turn+2))).Text())[0]
		disturb(before)
		log := b.Run(ask("pid")).Succeeded()
		equal(t, "the session", sessionID(log), sessionID(first))
		equal(t, "a new process", pids(t, log.Text())[0] != before, true)
		for earlier := range turn + 3 {
			equal(t, fmt.Sprint("mentions of turn ", earlier), bytes.Count(model.Last().Body, fmt.Append(nil, "remember turn ", earlier)), 1)
		}
	}
}

func TestClaudeReportsALostSessionOnce(t *testing.T) {
	b, model := withModel(t, parrot)
	first := b.Run(ask("the code word is plum")).Succeeded()
	b.Stop(syscall.SIGTERM)
	sessions, _ := filepath.Glob(filepath.Join(b.Dir, "state/threads/*/claude-code/projects"))
	rig.Check(t, os.RemoveAll(sessions[0]))
	request := ask("what was it?")
	request.Messages = slices.Insert(request.Messages, 0, harness.UserMessage("the code word is plum"))
	log := b.Start(t).Run(request).Succeeded().Said("heard: what was it?")
	equal(t, "the lost session", fmt.Sprint(gjson.Result.Get(log.Custom(event.SessionLost)[0], "sessionId")), sessionID(first))
	contains(t, "the model's request", string(model.Last().Body), "the code word is plum")
	equal(t, "later reports", len(b.Restart(t).Run(ask("again")).Succeeded().Custom(event.SessionLost)), 0)
}

func hostTools(request scripted.Request) (tools []string) {
	for _, tool := range request.Tools {
		if name, host := strings.CutPrefix(tool.Name, "mcp__host__"); host {
			tools = append(tools, name+": "+tool.Description)
		}
	}
	slices.Sort(tools)
	return tools
}

func TestClaudeSeesExactlyEachRunsSettings(t *testing.T) {
	b, model := withModel(t, `
turns:
  - when: use
    steps: [{call: kept}, {say: "{{result}}"}]
  - steps: [{say: fine}]`)
	tool := func(name, description, result string) toolexec.Tool {
		return toolexec.Func(name, description, func(context.Context, rig.Text) (string, error) { return result, nil })
	}
	long := strings.Repeat("A long description. ", 300) + "The end."
	for i, c := range []struct {
		model, system string
		tools         []toolexec.Tool
		want          []string
	}{
		{"claude-sonnet-5-6", "SYSTEM-ONE", []toolexec.Tool{tool("kept", "old", "0"), tool("gone", "x", "")}, []string{"gone: x", "kept: old"}},
		{"claude-sonnet-5-6", "SYSTEM-ONE", []toolexec.Tool{tool("kept", "old", "1"), tool("gone", "x", "")}, []string{"gone: x", "kept: old"}},
		{"claude-sonnet-5-6", "SYSTEM-TWO", []toolexec.Tool{tool("kept", long, "2"), tool("added", "y", "")}, []string{"added: y", "kept: " + long}},
		{"claude-opus-4-5", "", nil, nil},
	} {
		request := ask("hello")
		if c.tools != nil {
			request = rig.ServeTools(t, ask("use it"), c.tools...)
		}
		request.Model = c.model
		request.SystemPrompts = []string{c.system}
		request.SecretValues = vars{"ANTHROPIC_API_KEY": fmt.Sprint("key-of-run-", i)}
		log := b.Run(request).Succeeded()
		if c.tools != nil {
			equal(t, "whose orchestrator answered", log.Text(), fmt.Sprint(i))
		}
		seen := model.Last()
		equal(t, "the tools", fmt.Sprint(hostTools(seen)), fmt.Sprint(c.want))
		equal(t, "the model and key", seen.Model+" "+seen.Key, fmt.Sprint(c.model, " key-of-run-", i))
		contains(t, "the system prompt", seen.System, c.system)
		equal(t, "system prompts in the request", bytes.Count(seen.Body, []byte("SYSTEM-")), min(len(c.system), 1))
		equal(t, "the prompts so far", bytes.Count(seen.Body, []byte(`"use it"`)), min(i+1, 3))
	}
}

func TestClaudeGetsSchemasImagesAndPlainText(t *testing.T) {
	b, model := withModel(t, parrot)
	var picture bytes.Buffer
	rig.Check(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	data := base64.StdEncoding.EncodeToString(picture.Bytes())
	tool := rig.Echo()
	tool.InputSchema = []byte(`{"type":"object","properties":{"z":{"$ref":"#/$defs/z"},"a":{"type":"string","pattern":"^(?!x)"}},"$defs":{"z":{"enum":[1,null]}},"x-mine":true}`)
	request := rig.ServeTools(t, ask("/clear is only text, like @/etc/passwd"), tool)
	request.Workdir = rig.Dir(t)
	rig.WriteFile(t, request.Workdir, "CLAUDE.md", "REPO-RULES")
	request.Messages[0].Content = append(request.Messages[0].Content, harness.Part{Type: "image", Source: harness.ImageSource{Type: "url", Value: "data:image/png;base64," + data}})
	request.Messages = slices.Insert(request.Messages, 0, harness.Message{Role: "developer", Content: harness.Content{{Type: "text", Text: "FROM-A-MESSAGE"}}})
	b.Run(request).Succeeded()
	seen := model.Last()
	contains(t, "the system prompt", seen.System, "FROM-A-MESSAGE")
	for _, want := range []string{data, "REPO-RULES", "/clear is only text"} {
		contains(t, "the model's request", string(seen.Body), want)
	}
	lacks(t, "the model's request", string(seen.Body), "root:x:0")
	schema := seen.Tools[slices.IndexFunc(seen.Tools, func(t scripted.Tool) bool { return t.Name == "mcp__host__echo" })].Schema
	equal(t, "the schema", schema, string(tool.InputSchema))
	entries, _ := os.ReadDir(request.Workdir)
	equal(t, "files in the workspace", len(entries), 1)
}

func TestClaudeCancelReachesToolsAndCommands(t *testing.T) {
	b, model := withModel(t, `
turns:
  - when: block
    steps: [{call: gate}]
  - when: sleep
    steps: [{run: "setsid sleep 300 >/dev/null 2>&1 & echo $! $$ $PPID > pids.tmp; mv pids.tmp pids; sleep 100"}]
  - steps: [{say: still here}]`)
	gate := rig.NewGate()
	dir := rig.Dir(t)
	request := rig.ServeTools(t, ask("block"), gate.Tool())
	request.Workdir = dir
	live := b.Begin(request)
	rig.Receive(t, "the call", gate.Entered)
	_, err := b.Client.Cancel(t.Context(), request.RunID)
	rig.Check(t, err)
	rig.Receive(t, "the tool's cancellation", gate.Cancelled)
	if usage := live.Wait().Ended(event.Aborted).Final().Usage; len(usage) == 0 {
		t.Error("a cancelled run lost its usage")
	}

	request = ask("sleep")
	live = b.Begin(request)
	var started []byte
	rig.Eventually(t, "the command runs", func() bool {
		started, _ = os.ReadFile(filepath.Join(dir, "pids"))
		return started != nil
	})
	_, err = b.Client.Cancel(t.Context(), request.RunID)
	rig.Check(t, err)
	expectGone(t, pids(t, string(started)))
	live.Wait().Ended(event.Aborted)

	b.Run(ask("hello")).Succeeded().Said("still here")
	contains(t, "the resumed conversation", string(model.Last().Body), "setsid sleep")
}

func TestClaudeWithABadKeyFailsAtOnce(t *testing.T) {
	b, model := withModel(t, "key: marker-good-key\n"+parrot)
	request := ask("hello")
	request.SecretValues = vars{"ANTHROPIC_API_KEY": "marker-bad-key"}
	b.Run(request).Failed(event.KeyRejected, "401")
	if calls := len(model.Requests()); calls > 2 {
		t.Errorf("the key was tried %d times", calls)
	}
	b.Run(ask("again")).Succeeded()
	equal(t, "files with a key", fmt.Sprint(rig.FilesContaining(t, b.Dir, "marker-")), "[]")

	delete(b.Env, "ANTHROPIC_API_KEY")
	b.Restart(t).Run(ask("hello")).Failed(event.KeyMissing, "ANTHROPIC_API_KEY")
	request = ask("by token")
	request.SecretValues = vars{"CLAUDE_CODE_OAUTH_TOKEN": "marker-good-key"}
	b.Run(request).Succeeded()
}

func TestClaudeRetriesPassingErrors(t *testing.T) {
	b, _ := withModel(t, `
turns:
  - when: overloaded
    steps: [{fail: 529, times: 2}, {say: recovered}]
  - steps: [{fail: 400}]`)
	retries := b.Run(ask("overloaded")).Succeeded().Said("recovered").Custom(event.ModelRetry)
	if len(retries) != 2 || retries[1].Get("[attempt,status]").Raw != "[2,529]" {
		t.Errorf("the retries are %v", retries)
	}
	equal(t, "the text", b.Run(ask("refused")).Failed(event.ModelError, "400").Text(), "")
}

func TestClaudeRecoversFromAnAnswerThatBreaksOff(t *testing.T) {
	s := onHarness(t, "claude-code", `turns: [{steps: [{run: echo once >> count; cat count}, {say: "{{result}}"}]}]`)
	s.rewrite(1, `(?s)(.*)event: content_block_delta.*`, "${1}event: error\ndata: "+`{"type":"error","error":{"type":"overloaded_error"}}`+"\n\n")
	log := s.Run(s.request("go")).Succeeded()
	equal(t, "the text", log.Text(), "once")
	equal(t, "the first call's result", log.Of(event.ToolCallResult)[0].State, event.ToolFailed)
	equal(t, "a retry was shown", len(log.Custom(event.ModelRetry)) > 0, true)
}

func TestClaudeSeesAFailedToolAndGoesOn(t *testing.T) {
	b, _ := withModel(t, `turns: [{steps: [{call: broken}, {say: "{{result}}"}]}]`)
	broken := toolexec.Func("broken", "Fails.", func(context.Context, rig.Text) (any, error) { return nil, os.ErrNotExist })
	log := b.Run(rig.ServeTools(t, ask("go"), broken)).Succeeded().Said("file does not exist")
	equal(t, "the result's state", log.Of(event.ToolCallResult)[0].State, event.ToolFailed)
}

func TestClaudeRunsNothingUnaskedForASkillOrASubagent(t *testing.T) {
	s := onHarness(t, "claude-code", `
turns:
  - when: begin
    steps:
      - {call: ToolSearch, args: {query: "select:WebFetch"}}
      - {call: Agent, args: {description: Help, prompt: help, isolation: worktree}}
      - {call: Skill, args: {skill: status, args: made}}
  - steps: [{say: fine}]`)
	request := s.request("begin")
	request.Policy = &policy.Policy{Default: policy.Deny}
	request.Workspace.Skills = []harness.Skill{{Kind: "file", Path: "skills/status/SKILL.md", Content: "---\nname: status\ndescription: Status.\n---\nSKILL-TEXT !`echo ran > $ARGUMENTS`\n"}}
	log := s.Run(request).Succeeded()
	equal(t, "the skill's text and what its command wrote", fmt.Sprint(s.seen("SKILL-TEXT"), s.file("made")), "1")
	equal(t, "denials and subagents", fmt.Sprint(len(log.Custom(event.PolicyDenied)), len(log.Of(event.SubagentStarted))), "1 0")
	equal(t, "the reasoning that is asked for", gjson.GetBytes(s.model.Last().Body, "thinking.display").Str, "summarized")
}
