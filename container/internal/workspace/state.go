package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/internal/atomicfile"
)

const stateVersion = 1

// state is what has been done to a thread's workspace. It holds no secret.
type state struct {
	Version int `json:"berthWorkspace"`
	// Clones maps a directory to the repository and ref in it, or to "" while it is being cloned.
	Clones map[string]string `json:"clones"`
	// Setup is the hash of the commands that last ran to their end.
	Setup string `json:"setup,omitempty"`
	// Own maps each path that Berth put in the workspace to the hash of its content, or to "" for a clone.
	Own map[string]string `json:"own"`
	// HandedOver is the time of the mark of root's files when they were last given to the agent.
	HandedOver int64 `json:"handedOver,omitzero"`

	path string
}

func loadState(dir string) (*state, error) {
	s := &state{Version: stateVersion, Clones: map[string]string{}, Own: map[string]string{}, path: filepath.Join(dir, "workspace.json")}
	content, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = json.Unmarshal(content, s)
	}
	if err == nil && s.Version != stateVersion {
		err = fmt.Errorf("it has format %d, and this berthd reads format %d: upgrade berthd", s.Version, stateVersion)
	}
	if err == nil && (s.Clones == nil || s.Own == nil) {
		err = errors.New("it is damaged")
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", s.path, err)
	}
	return s, nil
}

func (s *state) save() error {
	content, err := json.Marshal(s, json.Deterministic(true))
	if err != nil {
		return err
	}
	return atomicfile.Write(s.path, bytes.NewReader(content), 0o600)
}
