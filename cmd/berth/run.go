package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth-run/berth/cmd/berth/internal/config"
	"github.com/berth-run/berth/cmd/berth/internal/hostd"
	"github.com/berth-run/berth/cmd/berth/internal/hosttools"
	"github.com/berth-run/berth/cmd/berth/internal/preview"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/harness"
)

type runCommand struct {
	Prompt string `arg:"" help:"What to ask, or - to read it from standard input."`

	Harness string `help:"The agent: claude-code (the default), codex, opencode, grok-build, gemini, or one that the image declares."`
	Model   string `help:"The model. The default is the thread's, then berth.yaml's, then the harness's own."`
	Thread  string `placeholder:"ID" help:"Continue this thread, or start one with this id. Its container is kept."`
	Apply   bool   `help:"Apply the agent's changes to the checkout. Otherwise they are saved as a patch."`
	Keep    bool   `help:"Keep the container afterwards."`
	Detach  bool   `short:"d" help:"Start the run, print its thread, and leave it going. berth attach follows it."`
	Fork    int    `placeholder:"N" help:"Try the prompt in N copies of the thread or the project, and compare them."`
	containerWishes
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

// An agentRun is one berth run, from its flags to its outcome.
type agentRun struct {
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
	// onWorker leaves the defaults, the keys and the tools to a Worker.
	onWorker bool
}

func (c *runCommand) Run() (err error) {
	r := &agentRun{runCommand: c, user: openTerminal(), onWorker: usesWorker() && !c.Host}
	if err := r.checkFlags(); err != nil {
		return err
	}
	if r.thread, err = records.Open(c.Thread, c.Dir); err != nil {
		return err
	}
	leave, err := r.thread.Occupy()
	if err != nil {
		return err
	}
	defer leave()
	if r.settings, err = loadSettings(c.Config, r.thread.Workdir, !c.Host); err != nil {
		return err
	}
	if err := r.checkFit(); err != nil {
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
	return interruptibly(r.start)
}

func (r *agentRun) checkFlags() error {
	switch {
	case r.Host && (r.Apply || r.Keep || r.Detach || r.Fork != 0 || r.containerWishes != containerWishes{}):
		return errors.New(
			"--apply, --keep, --image, --detach, --fork and the like are for a container; with --host the agent works on your files themselves",
		)
	case r.Fork != 0 && (r.Fork < 2 || r.Fork > maxForks):
		return fmt.Errorf("--fork takes 2 to %d", maxForks)
	case r.Detach && r.Apply:
		return errors.New("a detached run cannot apply its changes; use berth attach --apply")
	case r.Fork != 0 && r.Apply && r.user == nil:
		return errors.New("--fork --apply asks which fork to apply, and there is no terminal to ask on; use berth apply afterwards")
	case r.Script != "" && r.onWorker:
		return errors.New("--script serves a model on this machine, which a Worker cannot reach; unset " + urlVariable + " to use Docker")
	}
	return nil
}

// checkFit refuses a run that would have to go without something that was asked for.
func (r *agentRun) checkFit() error {
	hasTools := len(r.settings.Tools)+len(r.settings.MCPServers) > 0
	switch {
	case len(r.thread.Messages) > 0 && r.thread.OnHost != r.Host:
		return fmt.Errorf("thread %s began %s --host, and its files and session are there; do the same, or start another thread",
			r.thread.ID, map[bool]string{true: "with", false: "without"}[r.thread.OnHost])
	case r.onWorker && (hasTools || len(r.settings.Secrets) > 0):
		return fmt.Errorf(
			"%s has tools, mcpServers or secrets, and a run on a Worker has only the Worker's own: declare them there, and name a file without them with --config",
			r.settings.Path,
		)
	case r.Detach && hasTools:
		return fmt.Errorf("the tools of %s run in this command, so it cannot detach", r.settings.Path)
	case r.Detach && !r.onWorker && (r.Script != "" || len(routeModels(nil).tunnels) > 0):
		return errors.New("a model on this machine's loopback reaches the container through this command, so it cannot detach")
	}
	return nil
}

func (r *agentRun) start(interrupted context.Context) (err error) {
	// Previews are served by this process, for one container. Another agent may not take tools.
	if !r.Host && !r.onWorker && !r.Detach && r.Fork == 0 && builtIn(r.request.Harness) != nil {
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

func (r *agentRun) onHost(interrupted context.Context) error {
	daemon, err := hostd.Start(interrupted, r.thread.Dir, r.modelEnv)
	if err != nil {
		return err
	}
	defer daemon.Stop()
	r.tools.Offer(r.request, r.tools.Address)
	if err := cmp.Or(r.completeRequest(interrupted, daemon.Client), interrupted.Err()); err != nil {
		return err
	}
	ctx := context.WithoutCancel(interrupted)
	err = r.thread.Hold(ctx, func() error {
		if err := daemon.Client.Start(ctx, r.request); err != nil {
			return err
		}
		r.thread.OnHost = true
		return r.thread.Ask(r.request)
	})
	if err != nil {
		return err
	}
	viewer := &viewer{berthd: daemon.Client, thread: r.thread, runID: r.request.RunID, view: newView(r.JSON, "cancels"), user: r.user}
	if err := viewer.follow(interrupted); err != nil {
		return err
	}
	if !r.JSON {
		say(fmt.Sprintf("Continue with: berth run --host --thread %s PROMPT", render.ShellWord(r.thread.ID)))
	}
	return viewer.outcome()
}
