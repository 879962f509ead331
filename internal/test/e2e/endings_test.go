package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
)

// escapees starts a child that ignores SIGTERM, one under setsid, and a daemon with no
// environment and no parent. It prints their pids and the agent's.
var escapees = step{Do: standin.Shell, Text: `
	echo kept > work.txt
	sh -c 'trap "" TERM; echo $$ > a; exec sleep 300' >/dev/null 2>&1 &
	setsid sh -c 'echo $$ > b; exec sleep 300' >/dev/null 2>&1 &
	(env -i setsid sh -c 'trap "" TERM; echo $$ > c; exec sleep 300' >/dev/null 2>&1 &)
	until [ -s a ] && [ -s b ] && [ -s c ]; do sleep 0.01; done
	cat a b c; echo $PPID`}

func TestTheRunEndsAtTheResult(t *testing.T) {
	b := withStandIn(t)
	log := b.Run(does(describe, step{Do: standin.Result}, step{Do: standin.Sleep, Millis: 600_000}))
	if !rig.Alive(description(t, log).PID) {
		t.Error("the run waited for the process")
	}
	b.Stop(syscall.SIGKILL)
}

func TestSilenceIsAStallUnlessAToolIsAtWork(t *testing.T) {
	b := withStandIn(t, vars{"BERTH_STALL_TIMEOUT": "2s"})
	open, closed := step{Do: standin.OpenTool}, step{Do: standin.CloseTool, Text: "done"}
	patient := b.Begin(inThread("patient", does(open, step{Do: standin.Sleep, Millis: 5000}, closed, say("finished"))))
	b.Run(does(open, closed, hang)).Failed(event.AgentStalled, "printed nothing for 2s")
	patient.Wait().Succeeded().Said("finished")

	mute := inThread("mute", does())
	mute.Env = vars{standin.StartVariable: standin.Script(step{Do: standin.Sleep, Millis: 600_000})}
	b.Run(mute).Failed(event.AgentStalled, "printed nothing")
}

func TestCancelEndsTheWholeTree(t *testing.T) {
	b := withStandIn(t)
	bystanders := pids(t, b.Run(inThread("other", does(escapees))).Text())
	request := does(escapees, step{Do: standin.OpenTool}, step{Do: standin.Begin, Pieces: []string{" "}}, hang)
	live := b.Begin(request)
	doomed := pids(t, live.Until(event.TextMessageContent).Delta)
	live.Until(event.TextMessageContent)
	for range 2 {
		record, err := b.Client.Cancel(t.Context(), request.RunID)
		rig.Check(t, err)
		equal(t, "the status", record.Status, event.Aborted)
		expectGone(t, doomed)
	}
	result := live.Wait().Ended(event.Aborted).Of(event.ToolCallResult)[0]
	equal(t, "the open call's result", result.Content+result.State, `{"status":"interrupted"}output-error`)
	for _, pid := range bystanders {
		if !rig.Alive(pid) {
			t.Errorf("process %d of another thread was ended", pid)
		}
	}
	b.Run(does(step{Do: standin.Shell, Text: "cat work.txt"})).Succeeded().Said("kept")
}

func TestShutdownEndsRunsAndEveryProcess(t *testing.T) {
	b := withStandIn(t)
	idle := pids(t, b.Run(inThread("idle", does(escapees))).Text())
	request := does(escapees, hang)
	live := b.Begin(request)
	busy := pids(t, live.Until(event.TextMessageContent).Delta)
	equal(t, "the exit code", b.Stop(syscall.SIGTERM), 0)
	log := live.Wait().Failed(event.Shutdown, "shut down")
	expectGone(t, append(idle, busy...))
	equal(t, "the replay", b.Start(t).Replay(request.RunID).Raw, log.Raw)
}

func TestTimeout(t *testing.T) {
	b := withStandIn(t)
	request := does(step{Do: standin.OpenTool}, hang)
	request.TimeoutMs = 500
	b.Run(request).Failed(event.Timeout, "500ms")
}

func TestAnEarlyExitIsSeen(t *testing.T) {
	b := withStandIn(t)
	request := does()
	request.Env = vars{standin.StartVariable: standin.Script(step{Do: standin.Exit, Count: 1, Text: "cannot be used with root privileges"})}
	b.Run(request).Failed(event.AgentCrashed, "(exit status 1): cannot be used with root privileges")
}

func TestEachWayToStopHasItsCode(t *testing.T) {
	b := withStandIn(t)
	b.Run(does(step{Do: standin.Begin, Pieces: []string{"hal"}}, step{Do: standin.Exit})).Failed(event.AgentExited, "without a result")
	b.Run(does(step{Do: standin.Kill})).Failed(event.AgentCrashed, "signal: killed")
	noisy := b.Run(does(step{Do: standin.Exit, Count: 3, Text: strings.Repeat("noise\n", 50_000) + "the last words"}))
	if message := noisy.Failed(event.AgentCrashed, "the last words").Final().Message; len(message) > 5000 || !strings.Contains(message, "[cut]") {
		t.Errorf("the tail of stderr is %d bytes: %.100s", len(message), message)
	}
	for line, code := range map[string]event.Code{
		`"subtype":"success","is_error":true,"api_error_status":401,"result":"why"`:             event.KeyMissing,
		`"subtype":"success","is_error":true,"terminal_reason":"api_error","result":"why"`:      event.ModelError,
		`"subtype":"error_max_turns","is_error":true,"errors":["why"]`:                          event.AgentError,
		`"subtype":"success","is_error":false,"terminal_reason":"aborted_tools","result":"why"`: event.AgentError,
	} {
		b.Run(inThread(line[:min(len(line), 80)], does(prints(`{"type":"result",`+line+"}\n"), step{Do: standin.Exit}))).Failed(code, "why")
	}
}

func TestAMissingOrBrokenCLI(t *testing.T) {
	t.Parallel()
	bin := rig.Dir(t)
	b := rig.StartBerthd(t, vars{"PATH": bin})
	b.Run(does()).Failed(event.AgentMissing, "npm install -g @anthropic-ai/claude-code")
	rig.WriteFile(t, bin, "claude", "not a program")
	b.Run(does()).Failed(event.AgentMissing, "exec format error")
	// A child that holds the pipes does not hide the exit.
	rig.WriteFile(t, bin, "claude", "#!/bin/sh\n/bin/sleep 300 &\nexit 9\n")
	b.Run(does()).Failed(event.AgentCrashed, "exit status 9")
	rig.WriteFile(t, bin, "claude", "#!/bin/sh\nexec /bin/sleep 300 >&-\n")
	b.Run(does()).Failed(event.AgentCrashed, "signal: killed")
}

func TestAnAgentWithoutItsToolsGetsNoPrompt(t *testing.T) {
	b := withStandIn(t)
	dir := rig.Dir(t)
	request := rig.ServeTools(t, does(step{Do: standin.Shell, Text: "touch worked"}), rig.Echo())
	request.Workdir = dir
	request.Env = vars{standin.StartVariable: standin.Script(step{Do: standin.IgnoreBridge})}
	b.Run(request).Failed(event.BridgeUnreachable, "did not fetch the host tools")
	if _, err := os.Stat(filepath.Join(dir, "worked")); err == nil {
		t.Error("the agent worked without its tools")
	}
}

// recordedTurn returns what the real CLI prints in a turn that has every kind of event.
func recordedTurn(t *testing.T) []string {
	model := rig.StartModel(t, `
turns:
  - when: helper
    steps: [{think: hm}, {run: echo inner}, {say: report}]
  - steps: [{think: hmm}, {say: one two three}, {run: echo hi}, {delegate: be a helper}, {say: end}]`)
	env := model.BerthdEnv()
	bin := rig.Dir(t)
	rig.WriteFile(t, bin, "claude", "#!/bin/sh\nPATH="+env["PATH"]+"\nclaude \"$@\" | tee transcript\n")
	env["PATH"] = bin
	request := rig.Request("recording", "go")
	request.Workdir = rig.Dir(t)
	rig.StartBerthd(t, env).Run(request).Succeeded()
	var lines []string
	rig.Eventually(t, "the transcript is whole", func() bool {
		content, _ := os.ReadFile(filepath.Join(request.Workdir, "transcript"))
		lines = strings.SplitAfter(strings.TrimSpace(string(content))+"\n", "\n")
		return strings.Contains(string(content), `"type":"result"`)
	})
	return lines[1 : len(lines)-1] // the first answers the handshake
}

func TestEveryCutOfARealTurnIsAValidRun(t *testing.T) {
	b := withStandIn(t, vars{"BERTH_MAX_RUNS": "256"})
	lines := recordedTurn(t)
	whole := b.Run(does(prints(strings.Join(lines, "")), step{Do: standin.Exit})).Succeeded()
	equal(t, "the text", whole.Text(), "one two threereportend")
	equal(t, "subagents", len(whole.Of(event.SubagentFinished)), 1)

	const marker = "the cut is here"
	cancelled := map[string]*rig.Live{}
	for n := range lines {
		start := strings.Join(lines[:n], "")
		b.Run(inThread("killed", does(prints(start), step{Do: standin.Kill}))).Failed(event.AgentCrashed, "killed")
		b.Run(inThread("torn", does(prints(start+lines[n][:len(lines[n])/2]), step{Do: standin.Exit}))).Failed(event.OutputTruncated, "middle of a line")
		request := does(prints(start+marker+"\n"), step{Do: standin.Sleep, Millis: 600_000})
		request.ThreadID = request.RunID
		cancelled[request.RunID] = b.Begin(request)
		cancelled[request.RunID].Until(event.UnreadableLine)
		go func() { _, _ = b.Client.Cancel(t.Context(), request.RunID) }()
	}
	for _, live := range cancelled {
		live.Wait().Ended(event.Aborted)
	}
}

func TestCancelAtAnyMoment(t *testing.T) {
	b := withStandIn(t)
	for delay := range 40 {
		request := does(step{Do: standin.Flood, Text: "x", Size: 8, Count: 500})
		live := b.Begin(request)
		time.Sleep(time.Duration(delay) * 200 * time.Microsecond)
		record, err := b.Client.Cancel(t.Context(), request.RunID)
		rig.Check(t, err)
		live.Wait().Ended(record.Status)
		if record.Status == event.Failed {
			t.Fatalf("%+v", record.Error)
		}
	}
}
