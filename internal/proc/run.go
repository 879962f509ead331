package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Streams connects a command to its caller. A nil stream is /dev/null.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Grace is how long a process has between SIGTERM and SIGKILL.
const Grace = 2 * time.Second

// Run runs a command to its end and returns its exit code. A background child
// does not hold it up. If ctx ends first, or a write of its output fails, the
// whole family is ended and that cause is returned.
func (f Family) Run(ctx context.Context, spec Spec, streams Streams) (int, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var copying sync.WaitGroup
	var outputs []*Output
	var errs []error
	connect := func(destination io.Writer) *os.File {
		if destination == nil {
			return nil
		}
		output, file, err := NewOutput()
		outputs = append(outputs, output)
		errs = append(errs, err)
		copying.Go(func() {
			defer output.Abandon()
			if _, err := io.Copy(destination, output); err != nil {
				abort(err)
			}
		})
		return file
	}
	spec.Stdout = connect(streams.Stdout)
	spec.Stderr = spec.Stdout
	if streams.Stderr != streams.Stdout {
		spec.Stderr = connect(streams.Stderr)
	}
	if streams.Stdin != nil {
		reading, writing, err := os.Pipe()
		spec.Stdin = reading
		errs = append(errs, err)
		defer writing.Close()
		go func() {
			_, _ = io.Copy(writing, streams.Stdin) // a command need not read its input
			_ = writing.Close()
		}()
	}
	if err := errors.Join(errs...); err != nil {
		_ = spec.Stdin.Close()
		_ = spec.Stdout.Close()
		_ = spec.Stderr.Close()
		return 0, err
	}
	process, err := f.Start(spec)
	if err != nil {
		return 0, err
	}
	select {
	case <-process.Exited():
	case <-ctx.Done():
		f.End(Grace)
	}
	for _, output := range outputs {
		output.Finish()
	}
	copying.Wait()
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return process.ExitCode(), nil
}

// LookPath finds a program on the given PATH, which need not be this process's.
// Relative entries are passed over: they would name the agent's own files.
func LookPath(program, path string) (string, error) {
	candidates := []string{program}
	if !strings.Contains(program, "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(path) {
			candidates = append(candidates, filepath.Join(dir, program))
		}
	}
	for _, candidate := range candidates {
		if info, err := os.Stat(candidate); err == nil && filepath.IsAbs(candidate) && !info.IsDir() && info.Mode()&0o111 != 0 {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("%q is not on PATH (%s): %w", program, path, fs.ErrNotExist)
}

// ShellQuote returns text as one word that a shell takes literally.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Inode tells a file from another that has taken its path. It is zero if there is none.
func Inode(path string) uint64 {
	var status syscall.Stat_t
	_ = syscall.Stat(path, &status)
	return status.Ino
}
