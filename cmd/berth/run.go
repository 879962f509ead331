package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/berth-run/berth/cmd/berth/internal/config"
	"github.com/berth-run/berth/cmd/berth/internal/hostd"
	"github.com/berth-run/berth/cmd/berth/internal/hosttools"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/proc"
)

type runCommand struct {
	Prompt string `arg:"" help:"What to ask, or - to read it from standard input."`

	Host    bool          `help:"Run the agent on this machine, with no container."`
	Yes     bool          `short:"y" help:"Do not ask before running an agent on this machine."`
	Thread  string        `placeholder:"ID" help:"Continue this thread, or start one with this id."`
	Model   string        `help:"The model. The default is the thread's, then berth.yaml's, then the harness's own."`
	System  []string      `sep:"none" placeholder:"TEXT" help:"Add to the system prompt."`
	Attach  []string      `sep:"none" type:"existingfile" placeholder:"IMAGE" help:"Send a PNG, JPEG, GIF or WebP image with the prompt."`
	Script  string        `type:"path" placeholder:"FILE" help:"Play this script in place of a real model. No key is needed."`
	Dir     string        `short:"C" type:"existingdir" placeholder:"DIR" help:"The workspace. The default is the thread's, then the current directory."`
	Config  string        `type:"path" placeholder:"FILE" help:"The configuration. The default is berth.yaml in the workspace, if it is there."`
	Timeout time.Duration `help:"Fail the run after this long, such as 10m."`
	JSON    bool          `help:"Print the run's events as NDJSON."`
}

func (c *runCommand) Run() error {
	if !c.Host {
		return errors.New("add --host, which runs the agent on this machine with no container")
	}
	if err := proc.HideMemory(); err != nil {
		return err
	}
	thread, err := records.Open(c.Thread, c.Dir)
	if err != nil {
		return err
	}
	settings, err := config.Load(c.Config, thread.Workdir)
	if err != nil {
		return err
	}
	request, err := c.request(thread, settings)
	if err != nil {
		return err
	}
	modelEnv := map[string]string{}
	if c.Script != "" {
		model, err := serveScript(c.Script, "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer model.Close()
		modelEnv = model.Env()
	}
	if err := addSecrets(request, settings, modelEnv); err != nil {
		return err
	}
	if err := c.confirm(thread.Workdir, settings); err != nil {
		return err
	}
	return c.runOnHost(thread, settings, request, modelEnv)
}

func (c *runCommand) runOnHost(thread *records.Thread, settings *config.Config, request *harness.Request, modelEnv map[string]string) error {
	// From here on there are processes to clean up, so a signal must not end this one.
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	tools, err := hosttools.Start(interrupted, settings)
	if err != nil {
		return startFailure(interrupted, err)
	}
	defer tools.Close()
	if err := tools.Serve("127.0.0.1", request); err != nil {
		return err
	}
	daemon, err := hostd.Start(interrupted, thread.Dir, modelEnv)
	if errors.Is(err, harness.ErrStateDirInUse) {
		return fmt.Errorf("thread %s is busy in another berth run", thread.ID)
	} else if err != nil {
		return startFailure(interrupted, err)
	}
	defer daemon.Stop()
	return c.follow(interrupted, daemon.Client, thread, request)
}

func startFailure(interrupted context.Context, err error) error {
	if interrupted.Err() != nil {
		return exitCancelled
	}
	return err
}

// confirm says what --host means, and asks unless --yes was given.
func (c *runCommand) confirm(workdir string, settings *config.Config) error {
	notice := fmt.Sprintf("No container: the agent runs on this machine as %s, in %s.", proc.CurrentUser().Name, workdir)
	if c.Yes {
		say(notice)
		return nil
	}
	lines := []string{notice, "It can run any command and read or change any file that you can, without asking."}
	if grants := settings.Grants(); len(grants) > 0 {
		lines = append(append(lines, settings.Path+" also:"), grants...)
	}
	terminal, err := openTerminal()
	if err != nil {
		return errors.New("--host lets an agent loose on this machine, and there is no terminal to ask on: add --yes to agree")
	}
	defer terminal.Close()
	if !terminal.ask(strings.Join(lines, "\n") + "\nGo on?") {
		return errors.New("nothing was run")
	}
	return nil
}

// addSecrets puts the model keys and the declared secrets in the request. With the scripted
// model, only its made-up keys go.
func addSecrets(request *harness.Request, settings *config.Config, modelEnv map[string]string) error {
	request.SecretValues, request.Workspace.Secrets = map[string]string{}, map[string]harness.SecretRef{}
	for _, name := range settings.Secrets {
		if os.Getenv(name) == "" {
			return fmt.Errorf("%s: secrets: %s is not set in the environment", settings.Path, name)
		}
		request.SecretValues[name], request.Workspace.Secrets[name] = os.Getenv(name), harness.SecretRef{Name: name}
	}
	maps.Copy(request.SecretValues, modelKeys(modelEnv))
	return nil
}
