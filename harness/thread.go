package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/internal/atomicfile"
	"github.com/berth-run/berth/internal/proc"
)

const (
	threadFormatVersion = 1
	threadFile          = "thread.json"
	// maxPastSecrets bounds how many of a thread's earlier secrets stay redacted.
	maxPastSecrets = 256
)

// threadState is what a thread keeps on disk. It holds no secret.
type threadState struct {
	Version  int    `json:"berthThread"`
	ThreadID string `json:"threadId"`
	Workdir  string `json:"workdir"`
	// Preparing is the directory that the latest run began to prepare, until there is a Workdir.
	Preparing string `json:"preparing,omitempty"`
	// SessionID is the session of Harness that has seen the whole conversation.
	Harness   string `json:"harness,omitempty"`
	SessionID string `json:"sessionId,omitempty"`
	// Plugins are installed. Each is a harness and a plugin, with a space between.
	Plugins []string `json:"plugins,omitempty"`
}

// A thread is in memory while it has a run or a session.
type thread struct {
	id  string
	dir string
	// family holds every process started for the thread, also those that outlive a session.
	family proc.Family

	// These are guarded by Runner.mu.
	run         *run
	session     *session
	pastSecrets []string

	// mu orders all that happens to the thread's events, turn and conversation. It is never
	// held together with Runner.mu.
	mu      sync.Mutex
	state   threadState
	changed bool // state differs from the file
}

// loadThread reads a thread from the disk. One that is not there is new.
func (s *stateDir) loadThread(id string) (*thread, error) {
	t := &thread{id: id, dir: s.threadDir(id), state: threadState{Version: threadFormatVersion, ThreadID: id}}
	t.family = s.owner.Family(t.dir) // which, unlike the id, stays the same
	path := filepath.Join(t.dir, threadFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	}
	if err == nil {
		err = json.Unmarshal(content, &t.state)
	}
	if err == nil && t.state.Version != threadFormatVersion {
		err = fmt.Errorf("it has format %d, and this berthd reads format %d: upgrade berthd", t.state.Version, threadFormatVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return t, nil
}

// checkNotMoved refuses an id whose thread has been adopted under another.
func (t *thread) checkNotMoved() error {
	if t.state.ThreadID != t.id {
		return Refuse(ThreadMoved, "threadId: here, that thread has become %q", t.state.ThreadID)
	}
	return nil
}

// makeDir lets the agent pass through to its own directory, and see nothing else.
func (t *thread) makeDir() error { return proc.User{}.MakeDir(t.dir, 0o711) }

// setSession names the session that holds the conversation. The caller holds t.mu.
func (t *thread) setSession(harness, id string) {
	t.changed = t.changed || t.state.Harness != harness || t.state.SessionID != id
	t.state.Harness = harness
	t.state.SessionID = id
}

// save writes the state if it has changed. The caller holds t.mu.
func (t *thread) save() error {
	if !t.changed {
		return nil
	}
	content, err := json.Marshal(t.state)
	if err == nil {
		err = atomicfile.Write(filepath.Join(t.dir, threadFile), bytes.NewReader(append(content, '\n')), 0o600)
	}
	t.changed = err != nil
	return err
}

// rememberSecrets returns the secrets that the thread's agent has been given, now or
// earlier. One that has been replaced may still be in its memory or its files.
func (t *thread) rememberSecrets(declared map[string]string) []string {
	for _, value := range declared {
		if !slices.Contains(t.pastSecrets, value) {
			t.pastSecrets = append(t.pastSecrets, value)
		}
	}
	t.pastSecrets = t.pastSecrets[max(0, len(t.pastSecrets)-maxPastSecrets):]
	return t.pastSecrets
}
