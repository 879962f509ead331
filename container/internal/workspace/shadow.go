package workspace

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-run/berth/harness/thread"
	"github.com/berth-run/berth/internal/agentdir"
)

//go:embed shadow.sh
var shadowScript string

// emptyTree is git's id for a tree with nothing in it.
const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// maxAdoptedBytes bounds the names that adoptIgnored holds. With more, there is no diff.
const maxAdoptedBytes = 16 << 20

// manyFiles is how many new files it takes for a snapshot to store them in packs.
const manyFiles = 1000

// intoPacks makes git add write no file for each object, which halves its time and takes a sixth
// of the disk. The packs are kept small, since git searches the open one from end to end.
var intoPacks = []string{
	"-c",
	"core.bigFileThreshold=1",
	"-c",
	"pack.packSizeLimit=4m",
	"-c",
	"pack.compression=1",
	"-c",
	"core.fsync=none",
}

// A shadow is a git repository of Berth's own, outside the workspace, that takes snapshots of
// it. They do not depend on the agent's commits, and touch nothing of the user's repository.
type shadow struct {
	job *thread.Job
	dir string
	// own are the paths that Berth put in the workspace.
	own []string

	opened bool
	idSize int
	// tree is the latest snapshot, if the index is known to match it.
	tree string
}

func newShadow(job *thread.Job, own []string) *shadow {
	return &shadow{job: job, dir: filepath.Join(job.StateDir, "shadow.git"), own: own}
}

func (s *shadow) git(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	env := map[string]string{"GIT_DIR": s.dir, "GIT_INDEX_FILE": filepath.Join(s.dir, "index"), "LC_ALL": "C"}
	var settings []string
	core := []string{
		"fsmonitor=false", "hooksPath=" + os.DevNull, "splitIndex=false", "safecrlf=false", "quotePath=false", "looseCompression=1",
	}
	for _, setting := range core {
		settings = append(settings, "-c", "core."+setting)
	}
	return command{job: s.job, env: env}.run(ctx, stdin, stdout, "git", append(settings, args...)...)
}

// open sets the repository up. Only a first snapshot may seed it from the workspace's own.
func (s *shadow) open(ctx context.Context, seed bool) error {
	if err := s.job.User.MakeDir(s.dir, 0o700); err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(s.dir, "index.lock")) // left if git was killed
	mode := ""
	if seed {
		mode = "seed"
	}
	args := []string{"-c", shadowScript, "shadow", s.dir, mode}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)
	for _, path := range s.own {
		args = append(args, literal.Replace(path))
	}
	id, err := command{job: s.job}.output(ctx, "sh", args...)
	s.opened = err == nil
	s.idSize = len(id)
	return err
}

// first takes a thread's first snapshot.
func (s *shadow) first(ctx context.Context) (string, error) {
	if isEmpty(s.job.Dir) {
		return emptyTree, nil
	}
	if err := s.open(ctx, true); err != nil {
		return "", err
	}
	tree := ""
	err := errors.Join(s.enterSubmodules(ctx), s.reveal(ctx))
	if err == nil {
		tree, err = s.snapshot(ctx)
	}
	if failedByItself(err) { // the copied index is of a kind that cannot stand alone
		_ = os.Remove(filepath.Join(s.dir, "index"))
		if err := s.adoptIgnored(ctx); err != nil {
			return "", err
		}
		return s.snapshot(ctx)
	}
	return tree, err
}

// enterSubmodules drops the index's links to submodules that have files, since git looks at
// nothing behind a link. An empty one stays a link, so that checking it out is no change.
func (s *shadow) enterSubmodules(ctx context.Context) error {
	var links strings.Builder
	err := s.git(ctx, nil, &fields{each: func(entry string) {
		if _, path, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "160000 ") && !isEmpty(filepath.Join(s.job.Dir, path)) {
			links.WriteString(path + "\x00")
		}
	}}, "ls-files", "-z", "--stage")
	if err != nil || links.Len() == 0 {
		return err
	}
	return s.git(ctx, strings.NewReader(links.String()), nil, "update-index", "-z", "--force-remove", "--stdin")
}

// sparseMark is a file in the repository, there if reveal has had to leave an entry as it was.
const sparseMark = "berth-sparse"

// reveal clears the assume-unchanged and skip-worktree bits that came with the copied index, since
// git does not look at such files. One that a sparse checkout lacks keeps its bit until it appears,
// so that checking it out is no change.
func (s *shadow) reveal(ctx context.Context) error {
	var paths strings.Builder
	sparse := false
	err := s.git(ctx, nil, &fields{each: func(entry string) {
		if tag, path, _ := strings.Cut(entry, " "); tag == "H" || tag == "M" {
			return // it has neither bit
		} else if _, err := os.Lstat(filepath.Join(s.job.Dir, path)); err == nil {
			paths.WriteString(path + "\x00")
		} else {
			sparse = true
		}
	}}, "ls-files", "-z", "-v")
	if err == nil && sparse {
		err = agentdir.Dir{Path: s.dir, User: s.job.User}.Write(sparseMark, nil)
	}
	for _, flag := range []string{"--no-assume-unchanged", "--no-skip-worktree"} { // git clears one at a time
		if err == nil && paths.Len() > 0 {
			err = s.git(ctx, strings.NewReader(paths.String()), nil, "update-index", flag, "-z", "--stdin")
		}
	}
	return err
}

// catchUp takes in the tracked files that snapshot would pass over.
func (s *shadow) catchUp(ctx context.Context) error {
	if _, err := os.Lstat(filepath.Join(s.dir, sparseMark)); err != nil {
		return s.adoptIgnored(ctx)
	}
	if !s.opened {
		if err := s.open(ctx, false); err != nil {
			return err
		}
	}
	return errors.Join(s.reveal(ctx), s.adoptIgnored(ctx))
}

// adoptIgnored adds the files that the workspace's own repository tracks although they are ignored.
func (s *shadow) adoptIgnored(ctx context.Context) error {
	var paths strings.Builder
	err := command{job: s.job}.run(ctx, nil, &fields{each: func(path string) {
		if info, err := os.Lstat(filepath.Join(s.job.Dir, path)); err == nil && !info.IsDir() && paths.Len() < maxAdoptedBytes {
			paths.WriteString(path + "\x00")
		}
	}}, "git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
	if paths.Len() == 0 { // there may be no repository
		return nil
	}
	if err == nil && paths.Len() >= maxAdoptedBytes {
		err = fmt.Errorf("the names of the ignored files that git tracks take more than %d MiB", maxAdoptedBytes>>20)
	} else if err == nil && !s.opened {
		err = s.open(ctx, false)
	}
	if err != nil {
		return err
	}
	s.tree = ""
	err = s.git(ctx, strings.NewReader(paths.String()), nil, "update-index", "-z", "--add", "--replace", "--stdin")
	if !failedByItself(err) {
		return err
	}
	return nil // one that cannot be read must not cost the whole diff
}

// snapshot returns the id of a tree that holds the workspace, less what is ignored.
func (s *shadow) snapshot(ctx context.Context) (string, error) {
	if !s.opened {
		if isEmpty(s.job.Dir) && isEmpty(s.dir) {
			return emptyTree, nil
		}
		if err := s.open(ctx, false); err != nil {
			return "", err
		}
	}
	changed, err := s.scan(ctx)
	if err != nil || changed == 0 && s.tree != "" {
		return s.tree, err
	}
	s.tree = ""
	// A file that cannot be read, or that vanishes meanwhile, must not cost the others.
	add := []string{"add", "--all", "--ignore-errors", "--", "."}
	if changed > manyFiles {
		add = slices.Concat(intoPacks, add)
	}
	added := s.git(ctx, nil, nil, add...)
	if added != nil && (!failedByItself(added) || strings.Contains(added.Error(), "fatal:")) {
		return "", added
	}
	var tree strings.Builder
	if err := s.git(ctx, nil, &tree, "write-tree", "--missing-ok"); err != nil {
		return "", err
	}
	s.tree = strings.TrimSpace(tree.String())
	return s.tree, nil
}

// scan counts the new files, and the modified ones too if there is a snapshot that their absence
// would confirm. Git would record a repository that the agent made in a subdirectory as a bare
// link, and lose its files, unless the index has an entry in it. So scan adds one, which the
// next add removes.
func (s *shadow) scan(ctx context.Context) (changed int, err error) {
	const deepestNesting = 8
	list := []string{"ls-files", "-z", "--full-name", "--others", "--exclude-standard"}
	if s.tree != "" {
		list = append(list, "--modified")
	}
	for range deepestNesting {
		var entries strings.Builder
		err = s.git(ctx, nil, &fields{each: func(path string) {
			changed++
			if strings.HasSuffix(path, "/") {
				entries.WriteString("100644 " + strings.Repeat("1", s.idSize) + "\t" + path + ".berth-entry\x00")
			}
		}}, append(list, "--", ".")...)
		if err != nil || entries.Len() == 0 {
			break
		}
		if err = s.git(ctx, strings.NewReader(entries.String()), nil, "update-index", "-z", "--index-info"); err != nil {
			break
		}
	}
	return changed, err
}

// diff writes the difference of two snapshots, with paths as seen from the workspace.
func (s *shadow) diff(ctx context.Context, output io.Writer, from, to string, options ...string) error {
	if from == to {
		return nil
	}
	return s.git(ctx, nil, output, append(append([]string{"diff-tree", "-r", "--relative"}, options...), from, to)...)
}

// prune removes the loose objects that neither the index nor one of the trees needs.
func (s *shadow) prune(ctx context.Context, trees []string) error {
	slices.Sort(trees)
	return s.git(ctx, nil, nil, append([]string{"prune", "--"}, slices.Compact(trees)...)...)
}

// fields calls each for every NUL-terminated field that is written to it.
type fields struct {
	each    func(string)
	partial []byte
}

func (f *fields) Write(p []byte) (int, error) {
	for rest := p; ; {
		field, after, ended := bytes.Cut(rest, []byte{0})
		f.partial = append(f.partial, field...)
		if !ended {
			return len(p), nil
		}
		f.each(string(f.partial))
		f.partial = f.partial[:0]
		rest = after
	}
}
