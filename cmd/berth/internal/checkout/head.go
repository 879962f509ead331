package checkout

import (
	"context"
	"io"
	"strings"
)

// A Head is what a repository has checked out. It may have no commit yet, and no branch.
type Head struct{ Branch, Commit string }

// IsRepository reports whether the checkout is more than a plain directory.
func (c Checkout) IsRepository() bool { return c.repository }

// Head returns nothing for a plain directory.
func (c Checkout) Head(ctx context.Context) (head Head) {
	if c.repository {
		head.Branch, _ = git(ctx, c.Top, "branch", "--show-current")
		head.Commit, _ = git(ctx, c.Top, "rev-parse", "--verify", "--quiet", "HEAD")
	}
	return head
}

// Pack writes a git pack of one commit, without its history, and without the files of the commit
// have, which may be empty.
func (c Checkout) Pack(ctx context.Context, commit, have string, output io.Writer) error {
	args := []string{"rev-list", "--objects", "--no-object-names", commit + "^{tree}"}
	if _, err := git(ctx, c.Top, "cat-file", "-e", have+"^{tree}"); err == nil {
		args = append(args, "--not", have+"^{tree}")
	}
	objects, err := git(ctx, c.Top, args...)
	if err != nil {
		return err
	}
	wanted := strings.NewReader(strings.TrimSpace(commit+"\n"+objects) + "\n")
	return run(ctx, usersEnv(), c.Top, wanted, output, "pack-objects", "--quiet", "--stdout")
}
