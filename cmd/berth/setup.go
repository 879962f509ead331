package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/config"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/internal/proc"
)

// setupFlags are those of the commands that may start a container with no agent.
type setupFlags struct {
	containerWishes
	NoSetup bool   `help:"Do not run the setup of berth.yaml in a new container."`
	Config  string `type:"path" placeholder:"FILE" help:"The configuration. The default is berth.yaml in the project, if it is there."`
}

func (f *setupFlags) provision(ctx context.Context, s *site, lasting bool) (p *provision, err error) {
	p = &provision{site: s, containerWishes: f.containerWishes, models: routeModels(nil), lasting: lasting}
	if _, err := os.Stat(s.thread.Workdir); err != nil && f.NoSync { // the container outlives its checkout
		p.settings = &config.Config{}
		return p, nil
	}
	if p.project, err = checkout.Find(ctx, s.thread.Workdir); err == nil {
		p.settings, err = loadSettings(f.Config, s.thread.Workdir, true)
	}
	return p, err
}

// prepare gets the thread a container. One that it makes is set up, and is kept only if keep is set.
func (f *setupFlags) prepare(ctx context.Context, p *provision, mayCreate, keep bool) error {
	return p.thread.Hold(ctx, func() error {
		if err := p.provide(ctx, mayCreate); err != nil || !p.fresh {
			return err
		}
		if !f.NoSetup && !f.NoSync {
			if err := p.setUp(ctx); err != nil {
				return err
			}
		}
		return p.ready(keep)
	})
}

// setUp runs the setup of berth.yaml in one shell, as a run would.
func (p *provision) setUp(ctx context.Context) error {
	if len(p.settings.Setup) == 0 {
		return nil
	}
	var script strings.Builder
	for _, command := range p.settings.Setup {
		fmt.Fprintf(&script, "printf '• %%s\\n' %s\neval %s || exit\n", proc.ShellQuote(render.Inert(command)), proc.ShellQuote(command))
	}
	code, err := p.box.Client.Exec(
		ctx,
		wire.Exec{Command: script.String(), Cwd: p.box.Workdir, Env: p.settings.Env, User: "agent"},
		os.Stderr,
		os.Stderr,
	)
	if err == nil && code != 0 {
		err = fmt.Errorf("the setup of %s exited with status %d; --no-setup leaves it out", p.settings.Path, code)
	}
	return err
}

// loadSettings may also look at the top of the checkout, since all of that goes into a container.
func loadSettings(path, dir string, atTop bool) (*config.Config, error) {
	settings, err := config.Load(path, dir)
	if err != nil || settings.Path != "" || !atTop {
		return settings, err
	}
	project, err := checkout.Find(context.Background(), dir)
	if err != nil {
		return nil, err
	}
	return config.Load("", project.Top)
}
