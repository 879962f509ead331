package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/container/docker"
	"github.com/berth-run/berth/container/wire"
)

// containerFlags are shared by the commands that work in a container.
type containerFlags struct {
	Thread string `short:"t" placeholder:"ID" help:"The thread. The default is the current project's only one."`
	User   string `short:"u" help:"Who to act as, such as root. The default is the agent's user."`
}

// inside returns a path of the container, where a relative one is in the workspace.
func inside(container *docker.Container, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(container.Labels[workdirLabel], name)
}

func commandOutcome(code int, err error) error {
	if err != nil || code == 0 {
		return err
	}
	return exitCode(code)
}

type execCommand struct {
	containerFlags
	Command []string          `arg:"" passthrough:"partial" help:"A program and its arguments, or one argument that is a script for bash."`
	Cwd     string            `placeholder:"DIR" help:"Where to run it. The default is the workspace."`
	Env     map[string]string `short:"e" mapsep:"none" placeholder:"NAME=VALUE" help:"Set a variable."`
	Timeout time.Duration     `help:"End it after this long, with the exit code 124."`
}

func (c *execCommand) Run() error {
	words := c.Command
	if words[0] == "--" {
		words = words[1:]
	}
	script := strings.Join(words, " ")
	if len(words) > 1 {
		script = render.ShellWords(words)
	}
	return interruptibly(func(ctx context.Context) error {
		container, err := reachContainer(ctx, c.Thread)
		if err != nil {
			return err
		}
		command := wire.Exec{Command: script, Cwd: inside(container, c.Cwd), Env: c.Env, TimeoutMs: c.Timeout.Milliseconds(), User: c.User}
		return commandOutcome(container.Client.Exec(ctx, command, os.Stdout, os.Stderr))
	})
}

type shellCommand struct{ containerFlags }

func (c *shellCommand) Run() error {
	input := int(os.Stdin.Fd())
	if !term.IsTerminal(input) {
		return errors.New("berth shell needs a terminal; berth exec runs a command without one")
	}
	return interruptibly(func(ctx context.Context) error {
		container, err := reachContainer(ctx, c.Thread)
		if err != nil {
			return err
		}
		options := client.TerminalOptions{Cwd: inside(container, ""), User: c.User}
		options.Cols, options.Rows, _ = term.GetSize(input) // zero means the default
		remote, err := container.Client.Terminal(ctx, options)
		if err != nil {
			return err
		}
		before, err := term.MakeRaw(input)
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(input, before) }()
		// Both end with the process.
		go func() { _, _ = io.Copy(remote, os.Stdin) }()
		go followSize(input, remote)
		return commandOutcome(remote.Wait(os.Stdout))
	})
}

func followSize(local int, remote *client.Terminal) {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	for range changes {
		if cols, rows, err := term.GetSize(local); err == nil {
			_ = remote.Resize(cols, rows) // Wait reports a closed terminal
		}
	}
}
