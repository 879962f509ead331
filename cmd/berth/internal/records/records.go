// Package records keeps the CLI's threads between commands.
//
// Any command may read a record. To change one it must Hold it, which reads it again, so no
// command saves or acts on what another has changed meanwhile.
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
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/container/host"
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
	// Unanswered is the run whose prompt ends Messages, until its answer has been added.
	Unanswered string `json:"unanswered,omitempty"`
	// NoContainer is set for a thread of berth run --host.
	NoContainer bool `json:"onHost,omitzero"`
	// Container is there from before one is asked for, until it is known to be gone.
	Container *Container `json:"container,omitzero"`

	// Dir holds the record and all else that is kept for the thread.
	Dir string `json:"-"`
}

// A Container is the record of a thread's container, or of its lease on a Worker.
type Container struct {
	// Host is the address of the Worker or of the Docker engine.
	Host string `json:"place"`
	// Claim is a label that tells this container from a later one of the same name.
	Claim     string    `json:"claim"`
	Project   string    `json:"project"`
	Workdir   string    `json:"workdir"`
	Image     string    `json:"image"`
	CreatedAt time.Time `json:"createdAt"`
	// State is the last that was seen.
	State host.State `json:"state"`

	// Ready is set once the container exists and has what it was to be given.
	Ready bool `json:"ready,omitzero"`
	// Synced is set if it has the project's files.
	Synced bool `json:"synced,omitzero"`
	// Disposable is set while it holds nothing that the user wants after the command that uses it.
	Disposable bool `json:"disposable,omitzero"`
	// Guest is set for a container that an app or another user has started.
	Guest bool `json:"guest,omitzero"`
	// SnapshotOf names the thread that berth snapshot copied. A container that has it is never woken.
	SnapshotOf string `json:"snapshotOf,omitempty"`

	// LastRunID is the latest run that was sent to the container, and AppliedRunID the last one whose changes
	// are in the project.
	LastRunID    string `json:"lastRunId,omitempty"`
	AppliedRunID string `json:"appliedRunId,omitempty"`
	// SavedRunID is the last run since then whose changes were left as a patch.
	SavedRunID string `json:"savedRunId,omitempty"`
}

func stateDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "berth"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "berth"), err
}

// NewID returns a random id for a thread.
func NewID() string { return strings.ToLower(rand.Text()[:8]) }

// Open returns the thread with this id, or a new one. An empty id gets a random one. An
// empty workdir means the thread's own, or for a new thread the current directory.
func Open(id, workdir string) (*Thread, error) {
	state, err := stateDir()
	if err != nil {
		return nil, err
	}
	id = cmp.Or(id, NewID())
	t := &Thread{Version: formatVersion, ID: id, Dir: filepath.Join(state, "threads", idname.Of(id))}
	if workdir != "" {
		if t.Workdir, err = filepath.Abs(workdir); err != nil {
			return nil, err
		}
	}
	if err := t.load(); err != nil {
		return nil, err
	}
	t.Workdir, err = filepath.Abs(t.Workdir)
	return t, err
}

// WithContainers returns the threads that have a container, newest first. If some records cannot be
// read, it returns the others together with an error.
func WithContainers() (threads []*Thread, err error) {
	state, err := stateDir()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Join(state, "threads"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		t := &Thread{Dir: filepath.Join(state, "threads", entry.Name())}
		err = errors.Join(err, t.load())
		if t.Container != nil {
			threads = append(threads, t)
		}
	}
	slices.SortFunc(threads, func(a, b *Thread) int { return b.Container.CreatedAt.Compare(a.Container.CreatedAt) })
	return threads, err
}

// load replaces t with what is stored, which must be in the same Workdir if t has one.
func (t *Thread) load() error {
	path := filepath.Join(t.Dir, recordFile)
	stored := Thread{Dir: t.Dir}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		*t = Thread{Version: formatVersion, ID: t.ID, Workdir: t.Workdir, Dir: t.Dir}
		return nil
	} else if err == nil {
		err = json.Unmarshal(content, &stored)
	}
	switch {
	case stored.Version > formatVersion:
		return fmt.Errorf("%s: it has format %d, and this berth reads format %d: upgrade berth", path, stored.Version, formatVersion)
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	case t.Workdir != "" && t.Workdir != stored.Workdir:
		return fmt.Errorf("thread %s works in %s, not %s: leave out --dir, or start another thread", t.ID, stored.Workdir, t.Workdir)
	}
	*t = stored
	return nil
}

// Ask saves a run's prompt.
func (t *Thread) Ask(request *harness.Request) error {
	t.Harness = request.Harness
	t.Model = request.Model
	t.Messages = request.Messages
	t.Unanswered = request.RunID
	return t.Save()
}

// Answer saves the agent's answer to a run, once.
func (t *Thread) Answer(runID, answer string) error {
	if t.Unanswered != runID {
		return nil
	}
	t.Unanswered = ""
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

// SyncDir is where the state of the container's copy of the project is kept.
func (t *Thread) SyncDir() string { return filepath.Join(t.Dir, "sync") }

// DropContainer forgets a container that is gone. A conversation and its patches stay.
func (t *Thread) DropContainer() error {
	if t.Container != nil && t.Container.SnapshotOf != "" {
		t.Messages = nil
	}
	t.Container = nil
	t.Unanswered = ""
	if err := os.RemoveAll(t.SyncDir()); err != nil {
		return err
	}
	if len(t.Messages) > 0 {
		return t.Save()
	}
	return os.RemoveAll(filepath.Join(t.Dir, recordFile))
}

// Save writes the record of a thread that is held.
func (t *Thread) Save() error {
	content, err := json.Marshal(t, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(t.Dir, recordFile), bytes.NewReader(content), 0o600)
}
