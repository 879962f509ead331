// Package filesync keeps a container's copy of a checkout up to date.
//
// A ledger has what both last had in common at each path. A sync sends the paths at which the
// checkout differs from it. If the container differs too, that may be an agent's work, and the
// sync is refused before it has changed anything.
package filesync

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/internal/archive"
)

// A Syncer joins a checkout and one container. Only one may work on a Dir at a time.
type Syncer struct {
	Project checkout.Checkout
	Berthd  client.API
	// MaxUploadBytes is the host's limit on one upload, or zero.
	MaxUploadBytes int64
	// Workdir is in the container, and Dir holds the ledger.
	Workdir, Dir string
	// Marked is for a container that may wake with older files, or with none. Each sync leaves a
	// mark in it, by which the next one knows.
	Marked bool
	// Progress, if set, is called before each transfer. It may return nil.
	Progress func(totalBytes int64) Progress
}

// A Progress follows one transfer.
type Progress interface {
	Add(bytes int64)
	Close()
}

// A Result says what a sync did.
type Result struct {
	Files, Removed int
	Bytes          int64
	// Whole is set if the workspace was filled afresh.
	Whole bool
}

// Fill replaces the workspace with the checkout. With once it keeps no ledger, and so no other
// method may follow.
func (s *Syncer) Fill(ctx context.Context, once bool) (Result, error) {
	project, err := s.Project.Copy(ctx)
	if err != nil {
		return Result{}, err
	}
	defer project.Close()
	l := &ledger{Version: ledgerVersion, Head: project.Head, Repository: s.Project.IsRepository()}
	if !once {
		if l.Files, err = s.scan(ctx, project.Names, nil); err != nil {
			return Result{}, err
		}
		if s.Marked {
			l.Marks = []string{rand.Text()}
		}
	}
	if err := s.put(ctx, l, client.UnpackOptions{Bytes: project.Bytes}, project.AddTo); err != nil {
		return Result{}, err
	}
	if l.Repository {
		// The index came without file times. This spares every later git command from reading all files.
		_, err = s.run(ctx, "git update-index -q --refresh; true", nil, nil)
	}
	if err == nil && !once {
		err = s.save(l)
	}
	return Result{Files: len(project.Names), Bytes: project.Bytes, Whole: true}, err
}

// Options qualify Update.
type Options struct {
	// AgentWorked is set if the thread has had a run. Until then the checkout wins.
	AgentWorked bool
	// Overwrite makes every file of the checkout the same in the container, whoever changed it there.
	Overwrite bool
}

// A Conflict lists the paths that have changed both in the checkout and in the container.
type Conflict []string

func (c Conflict) Error() string {
	const shown = 10
	list := "\n  " + strings.Join(c[:min(len(c), shown)], "\n  ")
	if len(c) > shown {
		list += fmt.Sprintf("\n  and %d more", len(c)-shown)
	}
	return "the container has changes that are not applied to the checkout, in files that a sync would replace:" + list
}

// An update is one call of Update.
type update struct {
	*Syncer
	Options
	ledger *ledger
	local  map[string]entry
	// distrust is set if the container is not the one that the ledger describes.
	distrust bool
	// touched is set once the container has been written to.
	touched bool
	// agreed are the paths that will be the same on both sides and were not before.
	agreed, send, remove []string
}

// Update sends what has changed in the checkout. The error may be a Conflict.
func (s *Syncer) Update(ctx context.Context, options Options) (Result, error) {
	u := &update{Syncer: s, Options: options}
	if err := u.read(ctx); err != nil {
		return Result{}, err
	}
	paths := u.candidates(options.Overwrite)
	var seen sighting
	var err error
	if len(paths) > 0 || s.Marked {
		if seen, err = s.probe(ctx, u.ledger, paths); err != nil {
			return Result{}, err
		}
	}
	u.distrust = s.Marked && !slices.Contains(u.ledger.Marks, seen.mark)
	if u.distrust {
		if seen.empty {
			return s.Fill(ctx, false)
		}
		paths = u.candidates(true)
		u.ledger.Head = checkout.Head{}
		if seen, err = s.probe(ctx, u.ledger, paths); err != nil {
			return Result{}, err
		}
	}
	if err := u.plan(paths, seen.states); err != nil {
		return Result{}, err
	}
	result, err := u.carryOut(ctx)
	if err != nil {
		return Result{}, err
	}
	return result, u.record()
}

// Behind returns how many files have changed in the checkout since the last sync.
func (s *Syncer) Behind(ctx context.Context) (int, error) {
	u := &update{Syncer: s}
	if err := u.read(ctx); err != nil {
		return 0, err
	}
	return len(u.candidates(false)), nil
}

func (u *update) read(ctx context.Context) (err error) {
	if u.ledger, err = u.load(); err != nil {
		return err
	}
	names, err := u.Project.Names(ctx)
	if err != nil {
		return err
	}
	u.local, err = u.scan(ctx, names, u.ledger.Files)
	return err
}

// candidates returns the paths at which the checkout has changed, or all that either side may have.
func (u *update) candidates(all bool) []string {
	paths := slices.Collect(maps.Keys(u.ledger.Sent))
	for path, e := range u.local {
		if all || e.State != u.ledger.Files[path].State {
			paths = append(paths, path)
		}
	}
	for path, e := range u.ledger.Files {
		if _, listed := u.local[path]; !listed && (all || e.State != absent) && !u.isIgnored(path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// isIgnored reports whether a file that is no longer listed is still there, and not behind a link.
func (u *update) isIgnored(path string) bool {
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if u.local[dir].State != absent {
			return false
		}
	}
	info, err := os.Lstat(filepath.Join(u.Project.Top, path))
	return err == nil && !info.IsDir()
}

func (u *update) plan(paths []string, remote map[string]state) error {
	var conflict Conflict
	for _, path := range paths {
		want, have, base := u.local[path].State, remote[path], u.ledger.Files[path].State
		sent, wasSent := u.ledger.Sent[path]
		ours := have == base || wasSent && have == sent || u.distrust && have == absent
		switch {
		case have == want && want == base && !wasSent:
			continue
		case have == want:
		case !ours && u.AgentWorked && !u.Overwrite:
			conflict = append(conflict, path)
		case want == absent:
			u.remove = append(u.remove, path)
		default:
			u.send = append(u.send, path)
		}
		u.agreed = append(u.agreed, path)
	}
	if conflict != nil && u.distrust {
		return fmt.Errorf("the container seems to have woken with older files, and they cannot be told from an agent's work: %w", conflict)
	} else if conflict != nil {
		return conflict
	}
	return nil
}

func (u *update) carryOut(ctx context.Context) (Result, error) {
	l := u.ledger
	result := Result{Files: len(u.send), Removed: len(u.remove)}
	head := u.Project.Head(ctx)
	moved := l.Repository && head.Commit != "" && head != l.Head
	if len(u.send)+len(u.remove) == 0 && !moved && !u.distrust {
		return result, u.keepGiven()
	}
	u.touched = true
	for _, path := range slices.Concat(u.send, u.remove) {
		l.Sent[path] = u.local[path].State
	}
	if u.Marked {
		l.Marks = append(l.Marks, rand.Text())
	}
	if err := u.save(l); err != nil {
		return result, err
	} else if err := u.keepGiven(); err != nil {
		return result, err
	}
	for batch := range slices.Chunk(u.remove, batchPaths) {
		if _, err := u.run(ctx, removeScript, nil, batch); err != nil {
			return result, err
		}
	}
	for _, path := range u.send {
		if info, err := os.Lstat(filepath.Join(u.Project.Top, path)); err == nil {
			result.Bytes += info.Size()
		}
	}
	err := u.put(ctx, l, client.UnpackOptions{Merge: true, Bytes: result.Bytes}, func(writer *archive.Writer) error {
		for _, path := range u.send {
			if err := writer.Add(filepath.Join(u.Project.Top, path), path); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && moved {
		err = u.sendHead(ctx, head)
	}
	return result, err
}

// keepGiven keeps the content of the files that are about to become Given.
func (u *update) keepGiven() error {
	for _, path := range u.agreed {
		if want := u.local[path].State; u.AgentWorked && want.isFile() {
			file, err := os.Open(filepath.Join(u.Project.Top, path))
			if err == nil {
				err = u.keep(path, want, file)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *update) sendHead(ctx context.Context, head checkout.Head) error {
	pack, err := os.CreateTemp("", "berth-pack-")
	if err != nil {
		return err
	}
	defer os.Remove(pack.Name())
	defer pack.Close()
	if err := u.Project.Pack(ctx, head.Commit, u.ledger.Head.Commit, pack); err != nil {
		return err
	}
	const name = ".git/berth-incoming"
	addPack := func(writer *archive.Writer) error { return writer.Add(pack.Name(), name) }
	err = u.put(ctx, u.ledger, client.UnpackOptions{Merge: true}, addPack)
	if err == nil {
		variables := map[string]string{"pack": name, "commit": head.Commit, "branch": head.Branch, "before": u.ledger.Head.Commit}
		// The agent may have removed the repository, and then only its files are synced.
		_, err = u.run(ctx, `[ -e .git/HEAD ] || { rm -f -- "$pack"; exit; }`+"\n"+headScript, variables, nil)
	}
	u.ledger.Head = head
	return err
}

func (u *update) record() error {
	l := u.ledger
	changed := len(u.agreed) > 0 || u.touched
	for _, path := range u.agreed {
		l.Files[path] = (entry{State: u.local[path].State, Given: u.AgentWorked})
		if l.Files[path] == (entry{}) {
			delete(l.Files, path)
		}
		delete(l.Offered, path)
	}
	for path, e := range u.local {
		if known := l.Files[path]; known.State == e.State && known.Stamp != e.Stamp {
			known.Stamp = e.Stamp
			changed = true
			l.Files[path] = known
		}
	}
	if !changed {
		return nil
	}
	l.Sent = nil
	if u.touched && u.Marked {
		l.Marks = l.Marks[len(l.Marks)-1:]
	}
	return u.save(l)
}
