package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/config"
	"github.com/berth-run/berth/cmd/berth/internal/hostd"
	"github.com/berth-run/berth/cmd/berth/internal/hosttools"
	"github.com/berth-run/berth/cmd/berth/internal/preview"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/harness"
)

type runCommand struct {
	Prompt string `arg:"" help:"What to ask, or - to read it from standard input."`

	Harness string        `help:"The agent: claude-code (the default), codex, opencode, grok-build, gemini, or one that the image declares."`
	Model   string        `help:"The model. The default is the thread's, then berth.yaml's, then the harness's own."`
	Thread  string        `placeholder:"ID" help:"Continue this thread, or start one with this id. Its container is kept."`
	Apply   bool          `help:"Apply the agent's changes to the checkout. Otherwise they are saved as a patch."`
	Keep    bool          `help:"Keep the container afterwards."`
	Image   string        `help:"The image: one of Berth's variants, or any that has berthd."`
	Host    bool          `help:"Run the agent on this machine, with no container. It asks before each command and change."`
	Yes     bool          `short:"y" help:"Trust berth.yaml, and with --host let the agent act without asking."`
	System  []string      `sep:"none" placeholder:"TEXT" help:"Add to the system prompt."`
	Attach  []string      `sep:"none" type:"existingfile" placeholder:"IMAGE" help:"Send a PNG, JPEG, GIF or WebP image with the prompt."`
	Script  string        `type:"path" placeholder:"FILE" help:"Play this script in place of a real model. No key is needed."`
	Dir     string        `short:"C" type:"existingdir" placeholder:"DIR" help:"The project. The default is the thread's, then the current directory."`
	Config  string        `type:"path" placeholder:"FILE" help:"The configuration. The default is berth.yaml in the project, if it is there."`
	Timeout time.Duration `help:"Fail the run after this long, such as 10m."`
	JSON    bool          `help:"Print the run's events as NDJSON."`
}

// A localRun is one berth run, from its flags to its outcome.
type localRun struct {
	*runCommand
	thread   *records.Thread
	settings *config.Config
	request  *harness.Request
	// modelEnv points berthd at the scripted model. It is empty for a real one.
	modelEnv map[string]string
	tools    *hosttools.Set
	previews *preview.Set
	// user is nil if there is no terminal to ask on.
	user *terminal
	// usedTools is set once the agent may have changed files.
	usedTools bool
}

func (c *runCommand) Run() (err error) {
	if c.Host && (c.Apply || c.Keep || c.Image != "") {
		return errors.New("--apply, --keep and --image are for a container; with --host the agent works on your files themselves")
	}
	r := &localRun{runCommand: c, user: openTerminal()}
	if r.thread, err = records.Open(c.Thread, c.Dir); err != nil {
		return err
	}
	if err := r.loadSettings(); err != nil {
		return err
	}
	if c.Script != "" {
		model, err := serveScript(c.Script, "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer model.Close()
		r.modelEnv = model.Env()
	}
	if err := r.buildRequest(); err != nil {
		return err
	}
	if err := r.confirm(); err != nil {
		return err
	}
	unlock, err := r.thread.Lock(c.Host)
	if err != nil {
		return err
	}
	defer unlock()
	return interruptibly(r.start)
}

// loadSettings also looks at the top of the checkout, since all of that goes into a container.
func (r *localRun) loadSettings() (err error) {
	if r.settings, err = config.Load(r.Config, r.thread.Workdir); err != nil || r.settings.Path != "" || r.Host {
		return err
	}
	project, err := checkout.Find(context.Background(), r.thread.Workdir)
	if err == nil {
		r.settings, err = config.Load("", project.Top)
	}
	return err
}

// interruptibly runs work that has things to clean up, so that a signal ends its context and
// not the process.
func interruptibly(work func(interrupted context.Context) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := work(ctx)
	if _, explained := errors.AsType[exitCode](err); err != nil && !explained && ctx.Err() != nil {
		return exitCancelled
	}
	return err
}

func (r *localRun) start(interrupted context.Context) (err error) {
	if !r.Host && builtIn(r.request.Harness) != nil { // another agent may not take tools
		r.previews = preview.NewSet()
		defer r.previews.Close()
	}
	if r.tools, err = hosttools.Start(interrupted, r.settings, r.previews.Tools()...); err != nil {
		return err
	}
	defer r.tools.Close()
	if r.Host {
		return r.onHost(interrupted)
	}
	return r.inContainer(interrupted)
}

func (r *localRun) onHost(interrupted context.Context) error {
	daemon, err := hostd.Start(interrupted, r.thread.Dir, r.modelEnv)
	if err != nil {
		return err
	}
	defer daemon.Stop()
	r.tools.Offer(r.request, r.tools.Address)
	final, err := r.follow(interrupted, daemon.Client)
	if err != nil {
		return err
	}
	r.hint(fmt.Sprintf("Continue with: berth run --host --thread %s PROMPT", r.threadWord()))
	return outcome(final)
}
