package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"strings"
	"time"

	"github.com/berth-run/berth/cmd/berth/internal/place"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container/wire"
)

// containerFlags are shared by the commands that work in a container.
type containerFlags struct {
	Thread string `short:"t" placeholder:"ID" help:"The thread. The default is the current project's only one."`
	User   string `short:"u" default:"agent" help:"Who to act as, such as root. The default is the agent's user."`
}

// inside returns a path of the container, where a relative one is in the workspace.
func (s *site) inside(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(s.box.Workdir, name)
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
	Stdin   bool              `short:"i" help:"Give it this command's standard input."`
	Timeout time.Duration     `help:"End it after this long, with the exit code 124."`
	setupFlags
	New           bool `help:"Use a new container, even if the project has one."`
	Keep          bool `help:"Keep a new container afterwards."`
	KeepOnFailure bool `help:"Keep a new container if its set-up or the command fails."`
	TimingJSON    bool `name:"timing-json" help:"End standard error with a line of JSON that says how long each part took."`
}

// A timing is the line of --timing-json.
type timing struct {
	ThreadID     string `json:"threadId"`
	LeaseMs      int64  `json:"leaseMs"`
	SyncMs       int64  `json:"syncMs"`
	SetupMs      int64  `json:"setupMs"`
	CommandMs    int64  `json:"commandMs"`
	CleanupMs    int64  `json:"cleanupMs"`
	TotalMs      int64  `json:"totalMs"`
	SyncedFiles  int    `json:"syncedFiles"`
	SyncedBytes  int64  `json:"syncedBytes"`
	RemovedFiles int    `json:"removedFiles"`
	// Kept is set if the container is still there.
	Kept     bool `json:"kept"`
	ExitCode int  `json:"exitCode"`
}

func (c *execCommand) Run() error {
	if c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	switch {
	case strings.TrimSpace(strings.Join(c.Command, "")) == "":
		return errors.New("the command is empty")
	case c.New && c.Thread != "":
		return errors.New("--new and --thread exclude each other; --thread with --keep starts a container with that id")
	case c.Timeout < 0:
		return errors.New("--timeout must be positive")
	}
	began := time.Now()
	times := &timing{}
	code := explain(connected(func(ctx context.Context, where place.Place) error { return c.at(ctx, where, times) }))
	times.TotalMs = time.Since(began).Milliseconds()
	times.ExitCode = int(code)
	if c.TimingJSON {
		writeJSON(os.Stderr, times)
	}
	return commandOutcome(int(code), nil)
}

// choose returns the site, and whether it is a new thread's.
func (c *execCommand) choose(ctx context.Context, where place.Place) (*site, bool, error) {
	if !c.New {
		if s, err := chooseSite(ctx, where, c.Thread); !errors.Is(err, errNoContainer) {
			return s, false, err
		}
	}
	s, err := openSite(where, "", "")
	return s, true, err
}

func (c *execCommand) at(ctx context.Context, where place.Place, times *timing) error {
	s, isNew, err := c.choose(ctx, where)
	if err != nil {
		return err
	}
	times.ThreadID = s.thread.ID
	if isNew {
		leave, err := s.thread.Occupy() // berth cleanup must not take it for a leftover
		if err != nil {
			return err
		}
		defer leave()
	}
	keep := c.Keep || !isNew
	p, err := c.provision(ctx, s, keep || c.KeepOnFailure)
	if err != nil {
		return err
	}
	began := time.Now()
	result := c.prepare(ctx, p, c.Thread == "" || c.Keep, keep)
	times.LeaseMs = p.leaseTime.Milliseconds()
	times.SyncMs = p.syncTime.Milliseconds()
	times.SyncedFiles = p.synced.Files
	times.SyncedBytes = p.synced.Bytes
	times.RemovedFiles = p.synced.Removed
	if s.fresh {
		times.SetupMs = (time.Since(began) - p.leaseTime - p.syncTime).Milliseconds()
	}
	began = time.Now()
	if result == nil {
		result = c.execute(ctx, p)
		times.CommandMs = time.Since(began).Milliseconds()
	} else {
		keep = false
	}
	began = time.Now()
	if s.fresh {
		result = c.conclude(ctx, p, keep, result)
	}
	times.CleanupMs = time.Since(began).Milliseconds()
	times.Kept = s.thread.Container != nil || s.box != nil && !s.fresh
	return result
}

func (c *execCommand) execute(ctx context.Context, p *provision) error {
	command := wire.Exec{
		Command:   c.Command[0],
		Cwd:       p.inside(c.Cwd),
		Env:       map[string]string{},
		TimeoutMs: c.Timeout.Milliseconds(),
		User:      c.User,
	}
	if len(c.Command) > 1 {
		command.Command = render.ShellWords(c.Command)
	}
	if p.thread.Container != nil {
		maps.Copy(command.Env, p.settings.Env)
	}
	maps.Copy(command.Env, c.Env)
	if c.Stdin {
		return commandOutcome(p.box.Client.ExecWithInput(ctx, command, os.Stdin, os.Stdout, os.Stderr))
	}
	return commandOutcome(p.box.Client.Exec(ctx, command, os.Stdout, os.Stderr))
}

// conclude keeps or removes a container that this command has made.
func (c *execCommand) conclude(ctx context.Context, p *provision, keep bool, result error) error {
	failed := result != nil && ctx.Err() == nil && (p.NoSync || p.synced.Whole)
	if !keep && (!failed || !c.KeepOnFailure) {
		return p.discard(ctx, result)
	}
	err := p.change(context.WithoutCancel(ctx), func(*records.Container) error { return p.ready(true) })
	say(fmt.Sprintf("The container is kept: berth exec -t %s and berth shell -t %[1]s reach it, and berth stop %[1]s ends it.", p.word()))
	return cmp.Or(result, err)
}
