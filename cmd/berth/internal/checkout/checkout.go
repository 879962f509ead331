// Package checkout copies a user's project for a container, and applies the agent's patch to it.
package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/archive"
)

const (
	maxFiles = 1_000_000
	maxBytes = 16 << 30
)

// A Checkout is a git working tree, or a plain directory.
type Checkout struct {
	Top        string
	repository bool
}

// Find returns the checkout that holds dir. A directory that its repository ignores is one of its
// own, and so is one below a repository of the whole home directory.
func Find(ctx context.Context, dir string) (Checkout, error) {
	top, err := git(ctx, dir, "rev-parse", "--show-toplevel")
	outside := err != nil && strings.Contains(err.Error(), "not a git repository")
	if err != nil && !outside {
		return Checkout{}, err
	}
	if _, notIgnored := git(ctx, dir, "check-ignore", "--quiet", "."); outside || notIgnored == nil || isHome(top) && !isHome(dir) {
		return Checkout{Top: dir}, nil
	}
	return Checkout{Top: top, repository: true}, nil
}

func isHome(dir string) bool {
	home, homeErr := os.Stat(os.Getenv("HOME"))
	info, err := os.Stat(dir)
	return homeErr == nil && err == nil && os.SameFile(home, info)
}

// A Copy is what goes into a container: the tracked and untracked files, without the ignored
// ones, and a repository of one commit with nothing of the user's configuration.
type Copy struct {
	Bytes int64
	// Names are those of the files, from the checkout's top.
	Names []string
	Head  Head

	checkout Checkout
	scratch  string
}

// Copy prepares a copy. The caller closes it.
func (c Checkout) Copy(ctx context.Context) (*Copy, error) {
	if !c.repository && isHome(c.Top) {
		return nil, fmt.Errorf("%s is your home directory, and its keys and passwords would go to the agent; "+
			"choose a project with --dir", c.Top)
	}
	scratch, err := os.MkdirTemp("", "berth-copy-")
	if err != nil {
		return nil, err
	}
	cp := &Copy{checkout: c, scratch: scratch}
	if err := cp.prepare(ctx); err != nil {
		cp.Close()
		return nil, err
	}
	return cp, nil
}

// Close removes the copy's temporary files.
func (c *Copy) Close() { _ = os.RemoveAll(c.scratch) }

// Names returns the paths of the files that a Copy would have now.
func (c Checkout) Names(ctx context.Context) ([]string, error) {
	if c.repository {
		listing := &Copy{checkout: c}
		err := listing.list(ctx, "")
		return listing.Names, err
	}
	cp, err := c.Copy(ctx)
	if err != nil {
		return nil, err
	}
	cp.Close()
	return cp.Names, nil
}

func (c *Copy) prepare(ctx context.Context) error {
	var options []string
	if err := c.makeRepository(ctx); err != nil {
		return err
	} else if !c.checkout.repository {
		options = []string{"--git-dir=" + filepath.Join(c.scratch, ".git"), "--work-tree=."}
	}
	if err := c.list(ctx, "", options...); err != nil {
		return err
	}
	return filepath.Walk(filepath.Join(c.scratch, ".git"), func(_ string, info os.FileInfo, err error) error {
		if err == nil && c.checkout.repository && info.Mode().IsRegular() {
			c.Bytes += info.Size()
		}
		return err
	})
}

func (c *Copy) makeRepository(ctx context.Context) error {
	ask := func(args ...string) (answer string) {
		if c.checkout.repository {
			answer, _ = git(ctx, c.checkout.Top, args...) // a repository may have no remote or author
		}
		return answer
	}
	c.Head = c.checkout.Head(ctx)
	if err := c.checkout.InitScratch(ctx, c.scratch, "--initial-branch="+cmp.Or(c.Head.Branch, "main")); err != nil {
		return err
	}
	var commands [][]string
	if c.Head.Commit != "" {
		// This alone takes the user's settings, since reading their repository may need them.
		_, err := git(ctx, c.scratch, "-c", "protocol.file.allow=always", "-c", "fetch.fsckObjects=false",
			"fetch", "--quiet", "--keep", "--depth=1", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--", c.checkout.Top, "HEAD")
		if err != nil && strings.Contains(err.Error(), "lazy fetching disabled") {
			return errors.New("it is a partial clone that lacks files of HEAD; set GIT_NO_LAZY_FETCH=0 to let git download them")
		} else if err != nil {
			return err
		}
		commands = [][]string{{"-c", "core.logAllRefUpdates=false", "update-ref", "HEAD", c.Head.Commit}, {"read-tree", "HEAD"}}
	}
	// What git init found out about this machine's disk does not hold in the container.
	settings := map[string]string{
		"core.ignoreCase": "false",
		"user.name":       cmp.Or(ask("config", "user.name"), "agent"),
		"user.email":      cmp.Or(ask("config", "user.email"), "agent@localhost"),
	}
	if origin, _ := harness.SplitCredentials(ask("config", "remote.origin.url")); origin != "" {
		settings["remote.origin.url"] = origin
		settings["remote.origin.fetch"] = "+refs/heads/*:refs/remotes/origin/*"
	}
	for name, value := range settings {
		commands = append(commands, []string{"config", "--", name, value})
	}
	for _, args := range commands {
		if err := ScratchGit(ctx, c.scratch, nil, nil, args...); err != nil {
			return err
		}
	}
	return c.markStaged(ctx, ask("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"))
}

// markStaged tells the new repository of files that the user has staged although they are
// ignored. Otherwise it would ignore them, and the agent's edits to them.
func (c *Copy) markStaged(ctx context.Context, listed string) error {
	if listed == "" {
		return nil
	}
	var known strings.Builder
	if err := ScratchGit(ctx, c.scratch, nil, &known, "ls-files", "-z"); err != nil {
		return err
	}
	committed := map[string]bool{}
	for name := range names(known.String()) {
		committed[name] = true
	}
	var staged []byte
	for name := range names(listed) {
		if info, err := os.Lstat(filepath.Join(c.checkout.Top, name)); err == nil && !info.IsDir() && !committed[name] {
			staged = append(staged, name+"\x00"...)
		}
	}
	if staged == nil {
		return nil
	}
	return ScratchGit(ctx, c.checkout.Top, bytes.NewReader(staged), nil,
		"--git-dir="+filepath.Join(c.scratch, ".git"), "--work-tree=.", "--literal-pathspecs",
		"add", "--intent-to-add", "--force", "--pathspec-file-nul", "--pathspec-from-file=-")
}

func names(listed string) iter.Seq[string] {
	return strings.FieldsFuncSeq(listed, func(r rune) bool { return r == 0 })
}

// list adds the files of the repository in a subdirectory, and of those nested in it.
func (c *Copy) list(ctx context.Context, below string, options ...string) error {
	arguments := slices.Concat(options, []string{"ls-files", "-z", "--cached", "--others", "--deduplicate", "--exclude-standard"})
	listed, err := git(ctx, filepath.Join(c.checkout.Top, below), arguments...)
	if err != nil {
		return err
	}
	links := map[string]bool{} // git lists an untracked link before the tracked files that it has replaced
	for name := range names(listed) {
		name = path.Join(below, name)
		info, err := os.Lstat(filepath.Join(c.checkout.Top, name))
		if err != nil || isBelow(name, links) {
			continue // tracked, and deleted
		}
		if info.Mode().Type() == os.ModeSymlink {
			links[name] = true
		}
		c.Names = append(c.Names, name)
		if info.Mode().IsRegular() {
			c.Bytes += info.Size()
		}
		if len(c.Names) > maxFiles || c.Bytes > maxBytes {
			return fmt.Errorf("%s has more than %d files or %d GiB that are not ignored; "+
				"add to its .gitignore, or choose another with --dir", c.checkout.Top, maxFiles, maxBytes>>30)
		}
		if !info.IsDir() {
			continue
		}
		if _, err := os.Lstat(filepath.Join(c.checkout.Top, name, ".git")); err == nil {
			if err := c.list(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func isBelow(name string, dirs map[string]bool) bool {
	return name != "." && (dirs[path.Dir(name)] || isBelow(path.Dir(name), dirs))
}

// AddTo writes the copy into an archive.
func (c *Copy) AddTo(writer *archive.Writer) error {
	for _, name := range c.Names {
		if err := writer.Add(filepath.Join(c.checkout.Top, name), name); err != nil {
			return err
		}
	}
	if c.checkout.repository {
		return writer.AddTree(filepath.Join(c.scratch, ".git"), ".git")
	}
	return nil
}

// ApplyOptions returns the options that git needs before "apply", from any directory.
func (c Checkout) ApplyOptions() []string {
	if !c.repository {
		// An enclosing repository would make git pass over the patch's paths, and autocrlf applies even with none.
		return []string{"-C", c.Top, "--git-dir", os.DevNull, "-c", "core.autocrlf=false"}
	}
	return []string{"-C", c.Top}
}

// Apply applies a patch file to the working tree, wholly or not at all. The index is not touched.
func (c Checkout) Apply(ctx context.Context, patch string) error { return c.apply(ctx, patch) }

// Has reports whether the working tree already holds a patch file's changes.
func (c Checkout) Has(ctx context.Context, patch string) bool {
	return c.apply(ctx, patch, "--check", "--reverse") == nil && c.apply(ctx, patch, "--check") != nil
}

func (c Checkout) apply(ctx context.Context, patch string, flags ...string) error {
	options := c.ApplyOptions()
	// The patch is of the files as they are on disk, not as LFS or git-crypt would store them.
	filters, _ := git(ctx, c.Top, "config", "-z", "--name-only", "--get-regexp", `^filter\.`) // there may be none
	for setting := range names(filters) {
		options = append(options, "-c", setting+"=")
	}
	_, err := git(ctx, c.Top, slices.Concat(options, []string{"apply", "--whitespace=nowarn"}, flags, []string{"--", patch})...)
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "git: "))
	}
	return nil
}
