// Package records keeps the CLI's threads between commands.
package records

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/atomicfile"
	"github.com/berth-run/berth/internal/idname"
)

const (
	formatVersion = 1
	recordFile    = "record.json"
	// MaxHistoryBytes bounds the messages kept to tell an agent that has lost its session.
	// The oldest go first. The journals keep every run whole.
	MaxHistoryBytes = 4 << 20
)

// A Thread is the CLI's record of a conversation.
type Thread struct {
	Version  int               `json:"berthRecord"`
	ID       string            `json:"threadId"`
	Workdir  string            `json:"workdir"`
	Harness  string            `json:"harness,omitempty"`
	Model    string            `json:"model,omitempty"`
	Messages []harness.Message `json:"messages"`
	// OnHost is set for a thread whose agent runs with no container.
	OnHost bool `json:"onHost,omitzero"`
	// ContainerID is the container that the project was copied into, and AppliedRunID the last run
	// in it whose changes are in the project.
	ContainerID  string `json:"containerId,omitempty"`
	AppliedRunID string `json:"appliedRunId,omitempty"`
	// SavedRunID is the last run since then whose changes were left as a patch.
	SavedRunID string `json:"savedRunId,omitempty"`

	// Dir holds the record and all else that is kept for the thread.
	Dir string `json:"-"`
}

func stateDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "berth"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "berth"), err
}

// Open returns the thread with this id, or a new one. An empty id gets a random one. An
// empty workdir means the thread's own, or for a new thread the current directory.
func Open(id, workdir string) (*Thread, error) {
	state, err := stateDir()
	if err != nil {
		return nil, err
	}
	id = cmp.Or(id, strings.ToLower(rand.Text()[:8]))
	t := &Thread{Version: formatVersion, ID: id, Dir: filepath.Join(state, "threads", idname.Of(id))}
	if err := t.load(); err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(t.Dir, recordFile), err)
	}
	workdir, err = filepath.Abs(cmp.Or(workdir, t.Workdir))
	if err != nil {
		return nil, err
	}
	if t.Workdir != "" && workdir != t.Workdir {
		return nil, fmt.Errorf("thread %s works in %s, not %s: leave out --dir, or start another thread", id, t.Workdir, workdir)
	}
	t.Workdir = workdir
	return t, nil
}

func (t *Thread) load() error {
	content, err := os.ReadFile(filepath.Join(t.Dir, recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(content, t)
	}
	if err == nil && t.Version != formatVersion {
		return fmt.Errorf("it has format %d, and this berth reads format %d: upgrade berth", t.Version, formatVersion)
	}
	return err
}

// Lock keeps other commands from running the thread until unlock is called.
func (t *Thread) Lock(onHost bool) (unlock func(), err error) {
	if len(t.Messages) > 0 && t.OnHost != onHost {
		return nil, fmt.Errorf("thread %s began %s --host, and its files and session are there; do the same, or start another thread",
			t.ID, map[bool]string{true: "with", false: "without"}[t.OnHost])
	}
	t.OnHost = onHost
	if err := os.MkdirAll(t.Dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(t.Dir)
	if err != nil {
		return nil, err
	}
	if syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return nil, errors.Join(fmt.Errorf("thread %s is busy in another berth run", t.ID), dir.Close())
	}
	return func() {
		_ = os.Remove(t.Dir) // only if nothing came of the run
		_ = dir.Close()
	}, nil
}

// Add saves a run's prompt and the agent's answer.
func (t *Thread) Add(request *harness.Request, answer string) error {
	t.Harness, t.Model, t.Messages = request.Harness, request.Model, request.Messages
	if answer != "" {
		t.Messages = append(t.Messages, harness.Message{Role: "assistant", Content: harness.Content{{Type: "text", Text: answer}}})
	}
	size := 0
	for i, message := range slices.Backward(t.Messages) {
		for _, part := range message.Content {
			size += len(part.Text) + len(part.Source.Value)
		}
		if size > MaxHistoryBytes {
			t.Messages = t.Messages[i+1:]
			break
		}
	}
	return t.Save()
}

// Save writes the record of a locked thread.
func (t *Thread) Save() error {
	content, err := json.Marshal(t, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(t.Dir, recordFile), bytes.NewReader(content), 0o600)
}
