package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/berth-run/berth/harness/thread"
	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/internal/redact"
)

// A command is one of Berth's own, run as the agent's user.
type command struct {
	job *thread.Job
	// env is laid over the agent's environment.
	env map[string]string
	// progress, if set, is called whenever the command writes to stderr.
	progress func()
}

type watchedWriter struct {
	io.Writer
	progress func()
}

func (w watchedWriter) Write(p []byte) (int, error) {
	if w.progress != nil {
		w.progress()
	}
	return w.Writer.Write(p)
}

// An exitError is that of a command that ran and failed.
type exitError struct{ stderr string }

func (e *exitError) Error() string { return e.stderr }

// run has a family of its own, so that ending it touches nothing of the agent's.
func (c command) run(ctx context.Context, stdin io.Reader, stdout io.Writer, program string, args ...string) error {
	env := maps.Clone(c.job.Env)
	maps.Copy(env, c.env)
	path, err := proc.LookPath(program, env["PATH"])
	if err != nil {
		return fmt.Errorf("%s is not installed", program)
	}
	stderr := redact.NewTail(c.job.Redactor)
	spec := proc.Spec{Path: path, Args: args, Env: proc.Environ(env), Dir: c.job.Dir, User: c.job.User}
	code, err := c.job.Family.Sibling().
		Run(ctx, spec, proc.Streams{Stdin: stdin, Stdout: stdout, Stderr: &watchedWriter{stderr, c.progress}})
	if err == nil && code != 0 {
		return &exitError{withoutProgress(stderr.String())}
	}
	return err
}

// output returns what a command prints, which must be short.
func (c command) output(ctx context.Context, program string, args ...string) (string, error) {
	stdout := redact.NewTail(nil)
	err := c.run(ctx, nil, stdout, program, args...)
	return stdout.String(), err
}

func failedByItself(err error) bool {
	_, exited := errors.AsType[*exitError](err)
	return exited
}

// withoutProgress keeps of each line what a terminal would be left showing.
func withoutProgress(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		lines = append(lines, line[strings.LastIndexByte(line, '\r')+1:])
	}
	return strings.Join(lines, "\n")
}
