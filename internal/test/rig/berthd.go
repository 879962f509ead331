package rig

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/proc"
)

// Token is the BERTH_TOKEN of every berthd that a test starts.
const Token = "marker-berthd-token"

// A Berthd is a real berthd process.
type Berthd struct {
	// Program defaults to Program("berthd").
	Program string
	// Env is laid over the rig's settings, and is read again at each Start.
	Env map[string]string

	// Dir holds the state directory, the workspaces and the log.
	Dir    string
	Client *client.Client

	t         testing.TB
	process   *exec.Cmd
	inspector *inspector
}

// StartBerthd starts a berthd with these variables, which should include PATH.
func StartBerthd(t testing.TB, env map[string]string) *Berthd {
	t.Helper()
	return (&Berthd{Env: env}).Start(t)
}

// Start starts the process, or starts it again with the same state and port. It is stopped at
// the end of the test, which fails if it met a data race or a panic, or if an answer differed from
// its OpenAPI document.
func (b *Berthd) Start(t testing.TB) *Berthd {
	t.Helper()
	port := "0"
	b.t = t
	if b.Client == nil {
		b.Dir = Dir(t)
		t.Cleanup(b.finish)
	} else {
		port = b.Client.URL[strings.LastIndexByte(b.Client.URL, ':')+1:]
	}
	env := map[string]string{
		"BERTH_TOKEN": Token, "BERTH_HOST": "127.0.0.1", "RUNNER_PORT": port, "HOME": b.Dir, "TMPDIR": filepath.Join(b.Dir, "tmp"),
		"BERTH_STATE_DIR": filepath.Join(b.Dir, "state"), "BERTH_WORKDIR": filepath.Join(b.Dir, "workspaces"),
		"BERTH_PROFILE_DIR": filepath.Join(b.Dir, "profile.d"), "GORACE": "atexit_sleep_ms=0",
	}
	maps.Copy(env, b.Env)
	Check(t, os.MkdirAll(env["TMPDIR"], 0o755))
	Check(t, os.Chmod(env["TMPDIR"], 0o777|os.ModeSticky))
	log, err := os.OpenFile(filepath.Join(b.Dir, "berthd.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Check(t, err)
	defer log.Close()
	earlier := len(b.Log())
	b.process = exec.Command(cmp.Or(b.Program, Program("berthd")))
	b.process.Env = proc.Environ(env)
	b.process.Stderr = log
	b.process.Dir = b.Dir
	b.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	Check(t, b.process.Start())
	Eventually(t, "berthd logs", func() bool { return strings.Contains(b.Log()[earlier:], "\n") })
	address := gjson.Get(b.Log()[earlier:], "address").Str
	if address == "" {
		t.Fatalf("berthd did not start: %s", b.Log()[earlier:])
	}
	if b.Client == nil {
		b.inspector = &inspector{RoundTripper: &http.Transport{DisableKeepAlives: true}, address: address}
		b.Client = &client.Client{
			URL:   "http://" + address,
			Token: Token,
			HTTP:  &http.Client{Transport: b.inspector},
		}
	}
	return b
}

// Stop sends the signal and returns the exit code.
func (b *Berthd) Stop(signal syscall.Signal) int {
	if b.process.ProcessState == nil {
		_ = b.process.Process.Signal(signal)
		_ = b.process.Wait() // the code says it
	}
	return b.process.ProcessState.ExitCode()
}

// Restart shuts berthd down and starts it again.
func (b *Berthd) Restart(t testing.TB) *Berthd {
	t.Helper()
	b.Stop(syscall.SIGTERM)
	return b.Start(t)
}

func (b *Berthd) finish() {
	running := b.process.ProcessState == nil
	code := b.Stop(syscall.SIGTERM)
	log := b.Log()
	if running && code != 0 || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		b.t.Errorf("berthd exited with %d", code)
	}
	if b.inspector != nil && b.inspector.report() != nil {
		b.t.Errorf("berthd's answers differ from its OpenAPI document:\n%v", b.inspector.report())
	}
	if b.t.Failed() {
		b.t.Logf("berthd's log ends:\n%s", log[max(0, len(log)-2500):])
	}
}

// PID returns the process's id.
func (b *Berthd) PID() int { return b.process.Process.Pid }

// Log returns all that berthd has logged.
func (b *Berthd) Log() string {
	content, _ := os.ReadFile(filepath.Join(b.Dir, "berthd.log")) // empty before the first start
	return string(content)
}

// Descriptors counts berthd's open files and sockets. It needs root.
func (b *Berthd) Descriptors() int {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", b.PID()))
	Check(b.t, err)
	return len(entries)
}

// PeakMiB returns the most memory that berthd has held.
func (b *Berthd) PeakMiB() float64 {
	peak, err := MemoryMiB(b.PID(), "VmHWM")
	Check(b.t, err)
	return peak
}

// Do makes one request with the token, and returns the response's status and whole body.
func (b *Berthd) Do(method, path string, body []byte) (int, string) {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, b.Client.URL+path, bytes.NewReader(body))
	Check(b.t, err)
	request.Header.Set("Authorization", "Bearer "+b.Client.Token)
	response, err := b.Client.HTTP.Do(request)
	Check(b.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	Check(b.t, err)
	return response.StatusCode, string(content)
}

// Request returns a request for Claude Code, or its stand-in, with a new run id.
func Request(threadID, prompt string) *harness.Request {
	return &harness.Request{
		RunID: uuid.NewString(), ThreadID: threadID, Harness: "claude-code", Model: "claude-sonnet-4-5",
		Messages: []harness.Message{harness.UserMessage(prompt)},
	}
}
