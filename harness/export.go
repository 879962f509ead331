package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/internal/archive"
	"github.com/berth-run/berth/internal/atomicfile"
)

// An export is a gzipped tar of the manifest, each of its Dirs under "state/", and "workspace".
const (
	exportFormatVersion = 1
	manifestName        = "berth-thread.json"
	maxManifestBytes    = 64 << 20
	stateName           = "state/"
	workspaceName       = "workspace"
)

type manifest struct {
	Version int         `json:"berthExport"`
	Thread  threadState `json:"thread"`
	// Home is the name of the thread's directory in the state directory.
	Home string `json:"home"`
	// Files are berthd's own in that directory, and Dirs are the agent's.
	Files map[string]string `json:"files"`
	Dirs  []string          `json:"dirs"`
}

// ExportOptions qualify Export.
type ExportOptions struct {
	// Workdir is the directory of a thread that has not had a run yet.
	Workdir string
	// Cancel cancels a run in progress. Otherwise the export is refused.
	Cancel bool
}

// Export writes a thread's workspace and its agent's session, and none of its journals.
func (r *Runner) Export(ctx context.Context, threadID string, options ExportOptions, output io.Writer) error {
	release, err := r.reserve(options.Cancel, threadID)
	if err != nil {
		return err
	}
	defer release()
	t, err := r.state.loadThread(threadID)
	if err != nil {
		return err
	}
	if !t.begun() && options.Workdir == "" {
		return Refuse(ThreadNotFound, "threadId: there is no such thread")
	}
	job, err := r.movingJob(t, cmp.Or(t.state.Workdir, options.Workdir))
	if err = cmp.Or(t.checkNotMoved(), err); err != nil {
		return err
	}
	m, err := manifestOf(t)
	if err != nil {
		return err
	}
	content, err := json.Marshal(m, json.Deterministic(true))
	if err != nil {
		return err
	}
	w := archive.NewWriter(output)
	if err := w.AddContent(manifestName, 0o600, content); err != nil {
		return err
	}
	for _, dir := range m.Dirs {
		if err := (AgentFiles{Dir: filepath.Join(t.dir, dir), User: job.User}).Pack(w, stateName+dir); err != nil {
			return err
		}
	}
	if err := r.config.Workspaces.Pack(ctx, job, w, workspaceName); err != nil {
		return err
	}
	return w.Close()
}

// movingJob checks workdir as a run's would be, and makes it the thread's.
func (r *Runner) movingJob(t *thread, workdir string) (*Job, error) {
	request := &Request{ThreadID: t.id, Workdir: workdir}
	dir, err := r.config.Workspaces.Locate(request, "")
	if err != nil {
		return nil, err
	}
	t.state.Workdir = dir
	t.state.Preparing = ""
	return &Job{Request: request, Dir: dir, StateDir: t.dir, User: r.config.User}, t.makeDir()
}

func manifestOf(t *thread) (*manifest, error) {
	m := &manifest{Version: exportFormatVersion, Thread: t.state, Home: filepath.Base(t.dir), Files: map[string]string{}}
	entries, err := os.ReadDir(t.dir)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() {
			m.Dirs = append(m.Dirs, name)
		} else if name != threadFile && isPlainName(name) {
			content, readErr := os.ReadFile(filepath.Join(t.dir, name))
			m.Files[name] = string(content)
			err = errors.Join(err, readErr)
		}
	}
	return m, err
}

func isPlainName(name string) bool {
	const maxNameBytes = 255
	return name != "" && name[0] != '.' && len(name) <= maxNameBytes && !strings.ContainsAny(name, "/\x00")
}

func readManifest(from *archive.Reader) (*manifest, error) {
	content, err := from.Content(manifestName, maxManifestBytes)
	if err != nil {
		return nil, err
	}
	var m manifest
	switch err := json.Unmarshal(content, &m); {
	case m.Version > exportFormatVersion || m.Thread.Version > threadFormatVersion:
		return nil, Refuse(Unsupported, "the archive was made by a newer berthd: upgrade this one")
	case err != nil || m.Version < 1 || m.Thread.Version < 1 || m.Thread.Workdir == "":
		return nil, fmt.Errorf("%w: its %s is damaged", archive.ErrInvalid, manifestName)
	}
	taken := map[string]bool{threadFile: true}
	for _, name := range slices.Concat([]string{m.Home}, m.Dirs, slices.Collect(maps.Keys(m.Files))) {
		if !isPlainName(name) || taken[name] {
			return nil, fmt.Errorf("%w: its %s names %.200q", archive.ErrInvalid, manifestName, name)
		}
		taken[name] = true
	}
	return &m, nil
}

// Import makes a thread from an export, in the directory that it had. If that has files, they are
// replaced or else the import is refused. After a failure there is no thread, and it can be repeated.
func (r *Runner) Import(ctx context.Context, threadID string, replace bool, input io.Reader) error {
	from, err := archive.NewReader(input)
	if err != nil {
		return err
	}
	m, err := readManifest(from)
	if err != nil {
		return err
	}
	release, err := r.reserve(false, threadID, m.Thread.ThreadID)
	if err != nil {
		return err
	}
	defer release()
	t := &thread{id: threadID, dir: filepath.Join(r.state.threads, m.Home), state: m.Thread}
	if present, err := r.state.loadThread(threadID); err != nil {
		return err
	} else if present.begun() {
		return present.exists()
	}
	// What a failed first run left under this id may be replaced.
	if _, err := os.Lstat(filepath.Join(t.dir, threadFile)); !errors.Is(err, fs.ErrNotExist) && t.dir != r.state.threadDir(threadID) {
		return Refuse(ThreadExists, "the thread that this was exported from, or a fork of it, is here already")
	}
	job, err := r.movingJob(t, m.Thread.Workdir)
	if err == nil {
		err = r.unpack(ctx, job, m, from, replace)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(t.dir))
	}
	return r.state.rename(t, threadID)
}

func (r *Runner) unpack(ctx context.Context, job *Job, m *manifest, from *archive.Reader, replace bool) error {
	for _, name := range m.Dirs {
		dir := filepath.Join(job.StateDir, name)
		if err := job.User.MakeDir(dir, 0o700); err != nil {
			return err
		}
		if err := job.User.Do(func() error { return from.Install(stateName+name, dir, archive.Replace) }); err != nil {
			return err
		}
	}
	for name, content := range m.Files {
		if err := atomicfile.Write(filepath.Join(job.StateDir, name), strings.NewReader(content), 0o600); err != nil {
			return err
		}
	}
	return r.config.Workspaces.Unpack(ctx, job, from, workspaceName, replace)
}
