package records_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/test/rig"
)

func TestTheLatestHistoryIsKept(t *testing.T) {
	const limit = 4 << 20
	for size, kept := range map[int]int{limit - 2: 3, limit - 1: 2, 4 * limit: 1} {
		thread := &records.Thread{Dir: t.TempDir(), Unanswered: "run"}
		thread.Messages = []harness.Message{harness.UserMessage("a"), harness.UserMessage(strings.Repeat("x", size))}
		rig.Check(t, thread.Answer("run", "b"))
		if len(thread.Messages) != kept {
			t.Errorf("with a prompt of %d bytes, %d messages are kept", size, len(thread.Messages))
		}
	}
}

// The name and the fields here are what format 1 wrote. They must open in every later release.
func TestFormat1Opens(t *testing.T) {
	stored := jsontext.Value(`{"berthRecord": 1, "threadId": "org/42", "workdir": "/project/app", "harness": "codex", "model": "m",
		"messages": [{"role": "user", "content": [{"type": "text", "text": "hello"}]}], "unanswered": "r3", "onHost": true,
		"container": {"place": "https://berth.example.com", "claim": "c", "project": "/project", "workdir": "/workspace/project",
			"image": "default", "createdAt": "2027-01-02T03:04:05Z", "state": "running", "ready": true, "synced": true,
			"disposable": true, "guest": true, "snapshotOf": "origin", "lastRunId": "r3", "appliedRunId": "r1", "savedRunId": "r2"}}`)
	state := t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	path := rig.WriteFile(t, state, "berth/threads/org-42-8e91c521f5f0a844c807a4bb/record.json", string(stored))
	thread, err := records.Open("org/42", "")
	rig.Check(t, err)
	rig.Check(t, errors.Join(os.Remove(path), thread.Save()))
	saved, err := os.ReadFile(path)
	again := jsontext.Value(saved)
	rig.Check(t, errors.Join(err, stored.Canonicalize(), again.Canonicalize()))
	if string(again) != string(stored) {
		t.Errorf("saved again, it is %s", again)
	}
}
