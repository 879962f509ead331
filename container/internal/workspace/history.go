package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/thread"
	"github.com/berth-run/berth/internal/idname"
)

const (
	historyHeader = "berth-snapshots 1"
	// baselineName is that of the snapshot before the thread's first run. No run has it.
	baselineName = "baseline"
)

// A history is the file of a thread's snapshots: a header, then a line "TREE NAME ." for each,
// where NAME is that of the run after which it was taken. The dot marks a whole line.
type history struct {
	path   string
	trees  map[string]string
	latest string
}

func loadHistory(dir string) (*history, error) {
	h := &history{path: filepath.Join(dir, "snapshots"), trees: map[string]string{}}
	content, err := os.ReadFile(h.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(content) == 0 {
		return h, nil
	} else if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(string(content), historyHeader+"\n") {
		return nil, fmt.Errorf("%s is not in the format %q: upgrade berthd", h.path, historyHeader)
	}
	for line := range strings.Lines(string(content)) {
		if words := strings.Fields(line); len(words) == 3 && words[2] == "." {
			h.trees[words[1]] = words[0]
			h.latest = words[0]
		}
	}
	return h, nil
}

func (h *history) add(name, tree string) error {
	line := "\n" + tree + " " + name + " ."
	if len(h.trees) == 0 {
		line = historyHeader + line
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line)
	h.trees[name] = tree
	h.latest = tree
	return errors.Join(err, file.Close())
}

// Patch implements thread.Workspaces.
func (m *Manager) Patch(ctx context.Context, job *thread.Job, runID, sinceRunID string, patch io.Writer) error {
	h, err := loadHistory(job.StateDir)
	if err != nil {
		return err
	}
	from := h.trees[baselineName]
	to := h.trees[idname.Of(runID)]
	if sinceRunID != "" {
		from = h.trees[idname.Of(sinceRunID)]
	}
	switch {
	case to == "":
		return harness.Refuse(harness.PatchUnavailable,
			"the run has no snapshot: it has not ended, never reached its workspace, or reported berth.diff-unavailable")
	case from == "":
		return harness.Refuse(harness.PatchUnavailable, "since: that is no run of this thread with a snapshot")
	}
	return newShadow(job, nil).diff(ctx, patch, from, to, "--patch", "--binary", "--full-index")
}
