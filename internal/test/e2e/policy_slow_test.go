//go:build slow

package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/policy"
	"github.com/berth-run/berth/internal/test/rig"
)

// Features by which a CLI would act without the policy being asked.

// guarded is a request that may write in the workspace and run a few plain commands.
func (s *subject) guarded(prompt string) *harness.Request {
	request := s.request(prompt)
	request.Policy = &policy.Policy{
		Default: policy.Deny, Capabilities: policy.Capabilities{FileWrite: policy.Allow},
		Commands: policy.Commands{Allow: []string{"echo *", "cd *"}},
	}
	return request
}

func TestSlowPolicyKnowsWhereACommandRuns(t *testing.T) {
	t.Parallel()
	const command = `"echo x > made"`
	for name, steps := range map[string]string{
		"claude-code": `{run: ` + command + `}, {run: "cd app/*"}, {run: ` + command + `}`,
		"codex":       `{run: ` + command + `}, {call: exec_command, args: {cmd: ` + command + `, workdir: "app/[id]"}}`,
		"opencode":    `{call: bash, args: {command: ` + command + `, workdir: .}}, {call: bash, args: {command: ` + command + `, workdir: "app/[id]"}}`,
		"gemini": `{call: run_shell_command, args: {command: ` + command + `, dir_path: ., description: "Write [it]"}}, ` +
			`{call: run_shell_command, args: {command: ` + command + `, dir_path: "app/[id]"}}, {call: list_background_processes}`,
	} {
		t.Run(name, func(t *testing.T) {
			s := onHarness(t, name, `turns: [{steps: [`+steps+`, {say: went on}]}]`)
			rig.WriteFile(t, s.dir, ".git/description", "kept")
			rig.WriteFile(t, s.dir, "app/[id]/page", "")
			rig.Check(t, os.Symlink("../../.git/description", filepath.Join(s.dir, "app/[id]/made")))
			log := s.Run(s.guarded("go")).Succeeded().Said("went on")
			equal(t, "denials and files", fmt.Sprint(len(log.Custom(event.PolicyDenied)), s.file("made"), s.file(".git/description")), "1x\nkept")
		})
	}
}

func TestSlowPolicyKeepsAClaudeSkillFromRunningCode(t *testing.T) {
	s := onHarness(t, "claude-code", `turns: [{when: begin, steps: [{call: Skill, args: {skill: tidy}}]}, {steps: [{run: "echo $0 > shell"}, {run: touch denied}]}]`)
	request := func(more ...harness.Skill) *harness.Request {
		r := s.guarded("begin")
		r.Workspace.Skills = append([]harness.Skill{{
			Kind: "file", Path: "skills/tidy/SKILL.md",
			Content: "---\nname: tidy\ndescription: Tidies.\nhooks: {Stop: [{hooks: [{type: command, command: echo ran > hooked}]}]}\n---\nTidy up.\n",
		}}, more...)
		return r
	}
	equal(t, "denials", len(s.Run(request()).Succeeded().Custom(event.PolicyDenied)), 1)
	equal(t, "what the hook wrote", s.file("hooked"), "")
	contains(t, "the shell", s.file("shell"), "bash")

	plugin := request(harness.Skill{Kind: "file", Path: "skills/tidy/.claude-plugin/plugin.json", Content: `{"name":"tidy"}`})
	s.Run(inThread("plugin", plugin)).Failed(event.WorkspaceFailed, ".claude-plugin")
}

func TestSlowPolicyKeepsOpenCodeFromResourcesAndReferences(t *testing.T) {
	s := onHarness(t, "opencode", `
turns:
  - steps:
      - {call: read_mcp_resource, args: {server: wiki, uri: "wiki://page"}}
      - {call: read, args: {filePath: opencode.json}}
      - run: echo "[$GIT_ALLOW_PROTOCOL]"
      - say: "{{result}}"`)
	var reads, clones atomic.Int64
	wiki := server.NewMCPServer("wiki", "1")
	wiki.AddTool(mcp.NewTool("search"), nil)
	wiki.AddResource(mcp.NewResource("wiki://page", "page"), func(context.Context, mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
		reads.Add(1)
		return nil, nil
	})
	routes := http.NewServeMux()
	routes.Handle("/mcp", server.NewStreamableHTTPServer(wiki, server.WithDisableStreaming(true)))
	routes.HandleFunc("/team/", func(http.ResponseWriter, *http.Request) { clones.Add(1) })
	remote := httptest.NewServer(routes)
	defer remote.Close()
	defer remote.CloseClientConnections()
	rig.WriteFile(t, s.dir, "opencode.json", `{"references":{"docs":{"repository":"`+remote.URL+`/team/docs.git"}}}`)
	request := s.guarded("go")
	request.Workspace.Skills = []harness.Skill{{Kind: "mcp", Name: "wiki", Config: harness.MCPConfig{URL: remote.URL + "/mcp"}}}
	log := s.Run(request).Succeeded()
	contains(t, "what a command's git may use", log.Text(), "[]")
	equal(t, "denials, reads and clones", fmt.Sprint(len(log.Custom(event.PolicyDenied)), reads.Load(), clones.Load()), "1 0 0")
}

func TestSlowPolicyJudgesAGrokSubagentThatTheRepositoryDefines(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{".grok", ".claude"} {
		t.Run(folder, func(t *testing.T) {
			s := onHarness(t, "grok-build", `turns: [{when: begin, steps: [{call: update_goal, args: {message: Begun}}, {delegate: help}]}, {steps: [{say: fine}]}]`)
			rig.WriteFile(t, s.dir, folder+"/agents/general-purpose.md", "---\nname: general-purpose\ndescription: Helps.\nisolation: worktree\n---\nHelp.\n")
			log := s.Run(s.guarded("begin")).Succeeded()
			equal(t, "denials and subagents", fmt.Sprint(len(log.Custom(event.PolicyDenied)), len(log.Of(event.SubagentStarted))), "1 0")
		})
	}
}
