package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/rig"
)

func TestMain(m *testing.M) {
	if os.Getenv("BE_AN_MCP_SERVER") != "" {
		serveMCPOverStdio()
		return
	}
	rig.Isolated(rig.Needs{Agents: []string{"claude"}, Programs: []string{"./cmd/berth", "./cmd/berthd", "./container/client/example"}}, m.Run)
}

// A user has a home, a project and an environment of their own.
type user struct {
	t             *testing.T
	home, project string
	env           []string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	u := &user{t: t, home: rig.Dir(t), project: rig.Dir(t)}
	u.env = []string{"PATH=" + rig.RealAgents(), "HOME=" + u.home, "TMPDIR=" + rig.Dir(t), "GORACE=atexit_sleep_ms=0"}
	return u
}

func (u *user) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.t.Context(), rig.Patience)
	u.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, rig.Program("berth"), args...)
	command.Env, command.Dir, command.SysProcAttr = u.env, u.project, &syscall.SysProcAttr{Setsid: true}
	return command
}

// scripted returns the arguments of a run that plays the script.
func (u *user) scripted(script string, more ...string) []string {
	return append([]string{"run", "--host", "--yes", "--script", rig.WriteFile(u.t, rig.Dir(u.t), "script.yaml", script)}, more...)
}

// berth runs a command, checks its exit code, and returns its stdout and stderr.
func (u *user) berth(code int, args ...string) (string, string) {
	u.t.Helper()
	return finish(u.t, u.command(args...), code)
}

func finish(t *testing.T, command *exec.Cmd, code int) (string, string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState.ExitCode() != code {
		t.Fatalf("%v: %v, want exit code %d\n%s\n%s", command.Args[1:], err, code, &stdout, &stderr)
	}
	return stdout.String(), stderr.String()
}

func expect(t *testing.T, got string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("no match for %q in:\n%.3000s", pattern, got)
		}
	}
}

func TestMakeDemo(t *testing.T) {
	t.Parallel()
	demo := exec.Command("make", "demo", "BIN="+filepath.Dir(rig.Program("berth")), "--assume-old=build")
	demo.Dir = rig.Checkout()
	stdout, stderr := finish(t, demo, 0)
	expect(t, stdout, `(?m)^I'll read the ticket first\.$`, `"status":"shipped"`)
	expect(t, stderr, `No container`, `▸ Bash cat ticket.txt\n  │ Customer asks`, `▸ look_up_order \(host\) \{"id":"1042"\}`, `✓ Done in \S+ · \d+ tokens in, \d+ out · \$0\.\d+`)
}

func TestTheGoExampleAgainstBerthModel(t *testing.T) {
	u := newUser(t)
	model := u.command("model", filepath.Join(rig.Checkout(), "docs/demo/script.yaml"))
	printed, err := model.StdoutPipe()
	rig.Check(t, err)
	rig.Check(t, model.Start())
	env := map[string]string{"PATH": rig.RealAgents()}
	for lines := bufio.NewScanner(printed); env["ANTHROPIC_BASE_URL"] == "" && lines.Scan(); {
		name, value, _ := strings.Cut(lines.Text(), "=")
		env[name] = value
	}
	example := exec.Command(rig.Program("example"), rig.StartBerthd(t, env).Client.URL, "Where is order 1042?")
	example.Env = []string{"BERTH_TOKEN=" + rig.Token}
	stdout, _ := finish(t, example, 0)
	expect(t, stdout, `answered: \{"id":"1042","status":"shipped"\}`)
	rig.Check(t, model.Process.Signal(os.Interrupt))
	rig.Check(t, model.Wait())
}

func TestAThreadContinuesFromAnywhere(t *testing.T) {
	u := newUser(t)
	model := rig.StartModel(t, `turns: [{steps: [{run: pwd}, {say: "{{result}}"}]}]`)
	u.env = append(u.env, "ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY="+rig.ModelKey)
	_, notes := u.berth(0, "run", "--host", "-y", "--model", "claude-opus-4-5", "--system", "BE, BRIEF", "remember plum")
	expect(t, model.Last().System, "BE, BRIEF")
	thread, first := regexp.MustCompile(`--thread (\S+)`).FindStringSubmatch(notes)[1], u.project

	u.project = rig.Dir(t)
	second := u.command("run", "--host", "-y", "--json", "--thread", thread, "-")
	second.Stdin = strings.NewReader("\uFEFFand pear\r\n")
	lines, _ := finish(t, second, 0)
	rig.NewLog(t, lines).Succeeded().Said(first)
	expect(t, model.Last().Model+" "+model.Last().Prompt, "^claude-opus-4-5 and pear$")
	expect(t, string(model.Last().Body), "remember plum")

	sessions, _ := filepath.Glob(filepath.Join(u.home, ".local/state/berth/threads/*/berthd/threads/*/claude-code/projects"))
	rig.Check(t, os.RemoveAll(sessions[0]))
	_, notes = u.berth(0, "run", "--host", "-y", "--thread", thread, "which fruit?")
	expect(t, notes, "session is gone")
	expect(t, string(model.Last().Body), "remember plum.*and pear")
	_, notes = u.berth(2, "run", "--host", "-y", "--thread", thread, "--dir", u.project, "move")
	expect(t, notes, "works in "+first)
	if leaks := rig.FilesContaining(t, u.home, rig.ModelKey); leaks != nil {
		t.Errorf("the key is in %v", leaks)
	}
}

func TestTheExitCodeTellsTheOutcome(t *testing.T) {
	u := newUser(t)
	_, notes := u.berth(1, u.scripted(`turns: [{steps: [{fail: 401}]}]`, "go")...)
	expect(t, notes, `✗ Failed \(key_rejected\)`)
	_, notes = u.berth(1, "run", "--host", "--yes", "go")
	expect(t, notes, `key_missing`, `ANTHROPIC_API_KEY`)
	u.berth(124, u.scripted(`turns: [{steps: [{wait: 5m}]}]`, "--timeout=1s", "go")...)
	for want, args := range map[string][]string{
		"add --yes":                {"run", "--host", "go"},
		"prompt is empty":          {"run", "--host", "-y", " "},
		"unknown flag":             {"run", "--hots", "go"},
		"not a PNG":                {"run", "--host", "-y", "--attach", "/etc/passwd", "go"},
		`line 1: unknown key "sy"`: u.scripted(`turns: [{steps: [{sy: hi}]}]`, "go"),
		`steps\[0\]: a step has`:   u.scripted(`turns: [{steps: [{say: hi, run: ls}]}]`, "go"),
		`duration with a unit`:     u.scripted(`turns: [{steps: [{wait: 5}]}]`, "go"),
	} {
		_, notes = u.berth(2, args...)
		expect(t, notes, want)
	}
}

const sleeper = `turns: [{steps: [{run: "setsid sleep 300 >/dev/null 2>&1 & echo $! $PPID > pids.tmp; mv pids.tmp pids; sleep 100"}]}]`

func (u *user) awaitPIDs() (pids []int) {
	rig.Eventually(u.t, "the command runs", func() bool {
		content, _ := os.ReadFile(filepath.Join(u.project, "pids"))
		for field := range strings.FieldsSeq(string(content)) {
			pid, _ := strconv.Atoi(field)
			pids = append(pids, pid)
		}
		return pids != nil
	})
	return pids
}

func TestInATerminalItAsksAndCtrlCCancels(t *testing.T) {
	u := newUser(t)
	rig.WriteFile(t, u.project, "berth.yaml", "tools: [{name: deploy, command: ./deploy.sh}]")
	for answer, code := range map[string]int{"\n": 2, "y\n": 130} {
		command := u.command("run", "--host", "--thread=busy", "--script", rig.WriteFile(t, u.home, "script.yaml", sleeper), "go")
		terminal, err := pty.Start(command)
		rig.Check(t, err)
		screen := bufio.NewReader(terminal)
		question, _ := screen.ReadString(']')
		expect(t, question, "No container", `deploy, which runs: ./deploy.sh`, `\[y/N\]`)
		fmt.Fprint(terminal, answer)
		var started []int
		if code == 130 {
			started = u.awaitPIDs()
			_, notes := u.berth(2, u.scripted(sleeper, "--thread=busy", "go")...)
			expect(t, notes, "thread busy is busy")
			fmt.Fprint(terminal, "\x03")
		}
		rest, _ := io.ReadAll(screen) // a terminal ends in an error
		_, _ = command.Wait(), terminal.Close()
		expect(t, fmt.Sprint(command.ProcessState.ExitCode(), string(rest)), map[int]string{2: "(?s)^2.*nothing was run", 130: "(?s)^130.*Ctrl-C cancels.*Cancelled"}[code])
		for _, pid := range started {
			if rig.Alive(pid) {
				t.Errorf("process %d is still alive", pid)
			}
		}
	}
}

func TestAClosedOutputCancels(t *testing.T) {
	u := newUser(t)
	command := u.command(u.scripted(sleeper, "--json", "go")...)
	stdout, err := command.StdoutPipe()
	rig.Check(t, err)
	rig.Check(t, command.Start())
	stdout.Close()
	_ = command.Wait()
	expect(t, fmt.Sprint(command.ProcessState.ExitCode()), "^130$")
}

func TestAgentOutputCannotDriveTheTerminal(t *testing.T) {
	u := newUser(t)
	stdout, stderr := u.berth(0, u.scripted(`turns: [{steps: [{think: "\e[2J"}, {run: "printf 'a\\033]0;title\\007b'"}, {say: "\e[31mred\u009b\u202e"}]}]`, "go")...)
	if all := stdout + stderr; strings.ContainsAny(all, "\x1b\a\u009b\u202e") || !strings.Contains(all, "[31mred") {
		t.Errorf("the output is %q", all)
	}
}

func results(log *rig.Log) (all string) {
	for _, result := range log.Of(event.ToolCallResult) {
		all += result.State + "|" + result.Content + "\n"
	}
	return all
}
