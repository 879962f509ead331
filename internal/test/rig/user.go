package rig

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

// A User runs the berth command, with a home, a project and an environment of their own.
type User struct {
	Home, Project string
	Env           []string
	// Patience bounds each command.
	Patience time.Duration

	t testing.TB
}

// NewUser returns a User who has the real agents, and no key.
func NewUser(t testing.TB) *User {
	u := &User{t: t, Home: Dir(t), Project: Dir(t), Patience: Patience}
	u.Env = []string{"PATH=" + RealAgents(), "HOME=" + u.Home, "TMPDIR=" + Dir(t), "GORACE=atexit_sleep_ms=0"}
	return u
}

// Command returns a berth command in the project, with no terminal.
func (u *User) Command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), u.Patience)
	u.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, Program("berth"), args...)
	command.Env = u.Env
	command.Dir = u.Project
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return command
}

// Scripted returns the arguments of a run that plays the script.
func (u *User) Scripted(script string, more ...string) []string {
	return append([]string{"run", "--script", WriteFile(u.t, Dir(u.t), "script.yaml", script)}, more...)
}

// Berth runs a command to its end, checks its exit code, and returns its stdout and stderr.
func (u *User) Berth(code int, args ...string) (string, string) {
	u.t.Helper()
	return Finish(u.t, u.Command(args...), code)
}

// Finish is Berth for any command.
func Finish(t testing.TB, command *exec.Cmd, code int) (string, string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout = &stdout
	command.Stderr = &stderr
	err := command.Run()
	if command.ProcessState.ExitCode() != code {
		t.Fatalf("%v: %v, want exit code %d\n%s\n%s", command.Args[1:], err, code, ending(stdout.String()), ending(stderr.String()))
	}
	return stdout.String(), stderr.String()
}

func ending(text string) string { return text[max(0, len(text)-3000):] }

// Expect checks that text has a match for each regular expression.
func Expect(t testing.TB, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no match for %q in:\n%s", pattern, ending(text))
		}
	}
}

// A Screen is a command in a terminal.
type Screen struct {
	// Terminal is the user's end.
	Terminal *os.File

	t       testing.TB
	command *exec.Cmd
	output  *bufio.Reader
}

// InTerminal starts a berth command in a terminal.
func (u *User) InTerminal(args ...string) *Screen {
	u.t.Helper()
	return u.Show(u.Command(args...))
}

// Show starts any command in a terminal.
func (u *User) Show(command *exec.Cmd) *Screen {
	u.t.Helper()
	s := &Screen{t: u.t, command: command}
	var err error
	s.Terminal, err = pty.StartWithSize(s.command, &pty.Winsize{Cols: 100, Rows: 30})
	Check(u.t, err)
	s.output = bufio.NewReader(s.Terminal)
	return s
}

// Answer waits until the prompt is shown, types the keys, and returns what was shown meanwhile.
func (s *Screen) Answer(prompt, keys string) string {
	s.t.Helper()
	var shown strings.Builder
	for !strings.HasSuffix(shown.String(), prompt) {
		c, err := s.output.ReadByte()
		if err != nil {
			s.t.Fatalf("%q was not shown in:\n%s", prompt, ending(shown.String()))
		}
		shown.WriteByte(c)
	}
	_, err := s.Terminal.WriteString(keys)
	Check(s.t, err)
	return shown.String()
}

// Finish checks the command's exit code, and returns the rest of what it showed.
func (s *Screen) Finish(code int) string {
	s.t.Helper()
	rest, _ := io.ReadAll(s.output) // a terminal ends in an error
	_ = s.command.Wait()
	_ = s.Terminal.Close()
	if got := s.command.ProcessState.ExitCode(); got != code {
		s.t.Fatalf("the exit code is %d, want %d:\n%s", got, code, ending(string(rest)))
	}
	return string(rest)
}
