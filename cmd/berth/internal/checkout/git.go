package checkout

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// CheckGit returns an error unless what git --version printed names a release that Berth can use.
func CheckGit(printed string) error {
	var major, minor int
	_, version, _ := strings.Cut(strings.TrimSpace(printed), "git version ")
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || slices.Compare([]int{major, minor}, []int{2, 32}) < 0 {
		return fmt.Errorf("is at version %q, and Berth needs 2.32 or later", version)
	}
	return nil
}

// git runs git in dir with the user's settings, and returns its output, less the last line break.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	var stdout strings.Builder
	if err := run(ctx, usersEnv(), dir, nil, &stdout, args...); err != nil {
		return "", err
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

// usersEnv leaves out what would point git at the repository of a hook that called us.
func usersEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}, name)
	})
}

// ScratchGit runs git on a repository of Berth's own, with none of the user's settings. Those could
// run hooks in it, or give it a format that the container's older git cannot open.
func ScratchGit(ctx context.Context, dir string, stdin io.Reader, stdout io.Writer, args ...string) error {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") && !strings.HasPrefix(variable, "GIT_EXEC_PATH=")
	})
	env = append(env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_DEFAULT_REF_FORMAT=files")
	return run(ctx, env, dir, stdin, stdout, args...)
}

// InitScratch makes a repository for ScratchGit, with the checkout's kind of object id.
func (c Checkout) InitScratch(ctx context.Context, dir string, options ...string) (err error) {
	format := "sha1"
	if c.repository {
		if format, err = git(ctx, c.Top, "rev-parse", "--show-object-format"); err != nil {
			return err
		}
	}
	return ScratchGit(ctx, dir, nil, nil, append([]string{"init", "--quiet", "--template=", "--object-format=" + format}, options...)...)
}

func run(ctx context.Context, env []string, dir string, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, "git", args...)
	command.Env = slices.Concat(env, []string{"LC_ALL=C"})
	command.Dir = dir
	command.Stdin = stdin
	command.Stdout = stdout
	command.Stderr = &stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("git: %s", cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	return nil
}
