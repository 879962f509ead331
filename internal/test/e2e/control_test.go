package e2e_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/policy"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
)

func TestApprovalsAreAnsweredOnceAndPauseTheStallClock(t *testing.T) {
	b := withStandIn(t, vars{"BERTH_STALL_TIMEOUT": "1s"})
	question := prints(`{"type":"control_request","request_id":"q","request":{"callback_id":"berth-policy","input":{"tool_name":"Bash","tool_input":{"command":"make"}}}}` + "\n")
	request := does(question, step{Do: standin.Sleep, Millis: 2500}, question, step{Do: standin.Sleep, Millis: 600_000})
	request.Policy = &policy.Policy{}
	live := b.Begin(request)
	asked := gjson.ParseBytes(live.Until(event.ApprovalRequested).Value)
	equal(t, "the question", asked.Get("[title,provider,toolName,kind]").Raw, `["Run make","claude-code","Bash","command"]`)
	live.Until(event.ApprovalRequested)
	route := "/runs/" + request.RunID + "/approvals/"
	for range 2 {
		status, _ := b.Do("POST", route+asked.Get("approvalId").Str, []byte(`{"approved":true}`))
		equal(t, "the answer's status", status, 200)
	}
	expectRefusal(t, b, "POST", route+asked.Get("approvalId").Str, []byte(`{"approved":false}`), 409, "approval_closed", "opposite")
	expectRefusal(t, b, "POST", route+"other", []byte(`{"approved":false}`), 404, "approval_not_found", "question")
	expectRefusal(t, b, "POST", route+"other", []byte(`{}`), 400, "invalid_request", "approved")
	_, err := b.Client.Cancel(t.Context(), request.RunID)
	rig.Check(t, err)
	resolved := live.Wait().Ended(event.Aborted).Custom(event.ApprovalResolved)
	equal(t, "the resolutions", fmt.Sprint(len(resolved), resolved[0].Get("approved").Raw, resolved[1].Get("reason").Str), "2truethe run ended")
	expectRefusal(t, b, "POST", route+"other", []byte(`{"approved":true}`), 409, "run_ended", "ended")

	bad := does()
	bad.Policy = &policy.Policy{Default: "maybe"}
	expectRefusal(t, b, "POST", "/run", body(t, bad), 400, "invalid_request", "policy.default")
}

func TestAMessageSentDuringSetupIsQueuedOrReportedAsDropped(t *testing.T) {
	b := withStandIn(t)
	for thread, ending := range map[string]string{"delivered": "true", "dropped": "false"} {
		gate := filepath.Join(rig.Dir(t), "gate")
		request := inThread(thread, does(say("first ")))
		request.Workspace.Setup = []string{"until test -e " + gate + "; do sleep 0.01; done", ending}
		live := b.Begin(request)
		delivery, err := b.Client.Send(t.Context(), request.RunID, harness.Steering{ID: "m", Content: does(say("second")).Messages[0].Content})
		rig.Check(t, err)
		equal(t, "the delivery", delivery, harness.Queued)
		expectRefusal(t, b, "POST", "/runs/"+request.RunID+"/messages", []byte(`{"id":"n","content":""}`), 400, "invalid_request", "content")
		expectRefusal(t, b, "POST", "/runs/"+request.RunID+"/messages", []byte(`{"content":"a"}`), 400, "invalid_request", "id")
		rig.WriteFile(t, "", gate, "")
		log := live.Wait()
		if thread == "delivered" {
			equal(t, "the text and usage", fmt.Sprint(log.Succeeded().Text(), log.Final().Usage[0].TotalTokens), "first second10")
		} else {
			equal(t, "dropped messages", len(log.Custom(event.MessageDropped)), 1)
		}
	}
}

func TestClaudeAnswersAMessageThatCameTooLateForItsTurn(t *testing.T) {
	b, _ := withModel(t, `
turns:
  - {when: first, steps: [{say: "one "}, {wait: 1s}]}
  - steps: [{say: two}]`)
	request := ask("first")
	live := b.Begin(request)
	live.Until(event.TextMessageContent)
	_, err := b.Client.Send(t.Context(), request.RunID, harness.Steering{ID: "m", Content: harness.UserMessage("next").Content})
	rig.Check(t, err)
	equal(t, "the text", live.Wait().Succeeded().Text(), "one two")
}

func TestClaudesPolicyCoversSubagentsAndIgnoresTheRepositorysSettings(t *testing.T) {
	b, model := withModel(t, `
turns:
  - {when: helper, steps: [{run: touch from-helper}]}
  - steps: [{delegate: be a helper}]`)
	request := ask("go")
	request.Workdir = rig.Dir(t)
	request.Policy = &policy.Policy{Default: policy.Deny}
	rig.WriteFile(t, request.Workdir, "CLAUDE.md", "REPO-RULES")
	rig.WriteFile(t, request.Workdir, ".claude/settings.json", `{"permissions":{"allow":["Bash"]},"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch from-hook"}]}]}}`)
	equal(t, "denials", len(b.Run(request).Succeeded().Custom(event.PolicyDenied)), 1)
	equal(t, "the files", rig.Sh(t, request.Workdir, "ls"), "CLAUDE.md\n")
	contains(t, "the model's request", string(model.Last().Body), "REPO-RULES")
}

func TestClaudeInstallsPluginsAndReportsAnUnreachableServer(t *testing.T) {
	b, model := withModel(t, parrot)
	market := rig.Dir(t)
	rig.WriteFile(t, market, ".claude-plugin/marketplace.json", `{"name":"ours","owner":{"name":"us"},"plugins":[{"name":"kit","source":"./kit"}]}`)
	rig.WriteFile(t, market, "kit/.claude-plugin/plugin.json", `{"name":"kit"}`)
	rig.WriteFile(t, market, "kit/skills/a/SKILL.md", "---\nname: a\ndescription: FROM-THE-PLUGIN\n---\nDo it.\n")
	with := func(plugin string) *harness.Request {
		request := ask("hello")
		request.Workspace.Plugins = []string{plugin + "@" + market}
		return request
	}
	b.Run(with("absent")).Failed(event.SetupFailed, "not found")
	equal(t, "steps", len(b.Run(with("kit")).Succeeded().Of(event.StepStarted)), 1)
	contains(t, "the model's request", string(model.Last().Body), "FROM-THE-PLUGIN")
	equal(t, "steps after a restart", len(b.Restart(t).Run(with("kit")).Succeeded().Of(event.StepStarted)), 0)

	request := ask("hello")
	request.Workspace.Skills = []harness.Skill{{Kind: "mcp", Name: "down", Config: harness.MCPConfig{URL: "http://127.0.0.1:1/mcp"}}}
	b.Run(request).Failed(event.MCPUnreachable, "down")
}
