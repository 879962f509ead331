package main

import (
	"context"
	"os"
	"time"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/config"
	"github.com/berth-run/berth/cmd/berth/internal/models"
	"github.com/berth-run/berth/cmd/berth/internal/report"
	"github.com/berth-run/berth/cmd/berth/internal/threads"
	"github.com/berth-run/berth/container/host"
)

// threadArgument is shared by the commands that take one thread.
type threadArgument struct {
	Thread string `arg:"" optional:"" help:"The thread. The default is the current project's only one."`
}

// commandFlags are shared by the commands that run a program in a container.
type commandFlags struct {
	Thread string `short:"t" placeholder:"ID" help:"The thread. The default is the current project's only one."`
	User   string `short:"u" default:"agent" help:"Who to act as, such as root. The default is the agent's user."`
}

// containerFlags are shared by the commands that may start a container and sync it.
type containerFlags struct {
	Image string `help:"The image. On Docker, one of Berth's variants or any that has berthd. On a Worker, one that it names."`

	InstanceType string        `placeholder:"TYPE" help:"On a Worker: standard-1 to standard-4."`
	IdleTimeout  time.Duration `help:"On a Worker: how long a new container may be idle. The default is 30m."`
	TTL          time.Duration `name:"ttl" help:"On a Worker: how long a new container may be up."`

	NoSync bool `xor:"sync" help:"Send nothing of the checkout."`
	Resync bool `xor:"sync" help:"Make every file of the checkout the same in the container, even over an agent's changes."`
}

func (f containerFlags) choices() threads.Choices {
	limits := host.Limits{InstanceType: f.InstanceType, IdleTimeout: f.IdleTimeout, TTL: f.TTL}
	return threads.Choices{Image: f.Image, Limits: limits, NoSync: f.NoSync, Resync: f.Resync}
}

// setupFlags are shared by the commands that may start a container with no agent.
type setupFlags struct {
	containerFlags
	NoSetup bool   `help:"Do not run the setup of berth.yaml in a new container."`
	Config  string `type:"path" placeholder:"FILE" help:"The configuration. The default is berth.yaml in the project, if it is there."`
}

// plan finds the thread's project and its berth.yaml.
func (f *setupFlags) plan(ctx context.Context, t *threads.Thread) (plan threads.Plan, err error) {
	plan = threads.Plan{Choices: f.choices(), Settings: &config.Config{}, Models: models.Route(nil)}
	dir := t.Record.Workdir
	if _, err := os.Stat(dir); err != nil && f.NoSync { // the container outlives its checkout
		return plan, nil
	}
	if plan.Project, err = checkout.Find(ctx, dir); err != nil {
		return plan, err
	}
	plan.Settings, err = config.LoadForContainer(f.Config, dir)
	return plan, err
}

// prepare gets the thread a container. A new one is set up, and is kept only if keep is set.
func (f *setupFlags) prepare(
	ctx context.Context, t *threads.Thread, plan threads.Plan, notes report.Notes, keep bool,
) (provided threads.Provided, err error) {
	err = t.Hold(ctx, func(h threads.Held) (err error) {
		provided, err = h.Provide(ctx, plan)
		notes.Provided(t, provided)
		if err != nil || !h.Created() {
			return err
		}
		if !f.NoSetup && !f.NoSync {
			if err := h.SetUp(ctx, plan.Settings, os.Stderr); err != nil {
				return err
			}
		}
		return h.MarkReady(keep)
	})
	return provided, err
}
