package harness

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/proc"
)

// changesPatience bounds the work of finding a run's changes at its end, and
// stoppedChangesPatience that of a run that was told to stop.
const (
	changesPatience        = 5 * time.Minute
	stoppedChangesPatience = 3 * time.Second
)

// prepare readies the workspace, and works out what the run's session must look like.
func (r *run) prepare() error {
	user := r.runner.config.User
	env, err := r.runner.config.Environment.forAgent(r.ctx, r.thread.family, user)
	if err != nil {
		return err
	}
	maps.Copy(env, r.request.Env)
	maps.Copy(env, r.secrets.declared)
	bypassProxyForLoopback(env)
	if err := r.thread.makeDir(); err != nil {
		return err
	}
	r.locked(func() {
		if t := r.thread; !t.begun() {
			t.state.Preparing = r.workdir
			t.changed = true
			r.saveThread()
		}
	})
	r.job = &Job{
		Request: r.request, Dir: r.workdir, StateDir: r.thread.dir, Env: env, User: user, Family: r.thread.family,
		Stall: r.runner.config.Limits.Stall, Redactor: r.redactor, Secret: func(name string) string { return r.secrets.referenced[name] },
		Emit: func(write func(*event.Writer)) { r.locked(func() { write(r.events) }) },
	}
	if r.prepared, err = r.runner.config.Workspaces.Prepare(r.ctx, r.job); err != nil {
		return err
	}
	r.locked(func() {
		r.thread.changed = r.thread.changed || r.thread.state.Workdir != r.workdir
		r.thread.state.Workdir = r.workdir
		r.thread.state.Preparing = ""
		r.events.OnTool = r.prepared.Changes.Nudge
	})
	return nil
}

func (r *run) sessionConfig() *SessionConfig {
	config := &SessionConfig{
		Model: r.request.Model, Tools: r.request.Tools, Workdir: r.workdir, Env: maps.Clone(r.job.Env), User: r.job.User,
		SystemPrompt: joinPrompts(r.conversation.system, r.prepared.Instructions),
		Policy:       r.request.Policy, Skills: r.prepared.Skills, Plugins: r.request.Workspace.Plugins,
	}
	for _, skill := range r.request.Workspace.Skills {
		if skill.Kind == "mcp" {
			config.MCPServers = append(config.MCPServers, r.secrets.mcpServer(skill))
		}
	}
	return config
}

// A PluginInstaller is an Adapter whose CLI installs plugins by a command of its own.
type PluginInstaller interface {
	// PluginCommands returns the arguments of each run of the CLI that it takes to install a
	// plugin into config.StateDir. It is called after Launch, and repeating them must be harmless.
	PluginCommands(config *SessionConfig, plugin string) [][]string
}

// installPlugins installs those that the thread does not have yet, each as a step.
func (r *run) installPlugins(program string, config *SessionConfig) error {
	installer, installs := r.adapter.(PluginInstaller)
	for _, plugin := range config.Plugins {
		key := r.request.Harness + " " + plugin
		if !installs || slices.Contains(r.thread.state.Plugins, key) {
			continue
		}
		step := r.job.StartStep("install plugin " + plugin)
		for _, args := range installer.PluginCommands(config, plugin) {
			spec := proc.Spec{Path: program, Args: args, Env: Environ(config.Env), Dir: r.workdir, User: config.User}
			code, err := r.thread.family.Run(r.ctx, spec, proc.Streams{Stdout: step, Stderr: step})
			if err == nil && code != 0 {
				err = fmt.Errorf("the plugin %s could not be installed: %s", plugin, step.Tail())
			}
			if err != nil {
				return r.explain(event.SetupFailed, err)
			}
		}
		step.Close()
		r.locked(func() {
			r.thread.state.Plugins = append(r.thread.state.Plugins, key)
			r.thread.changed = true
		})
	}
	return nil
}

// finishChanges reports what the run did to the workspace, however it ended.
func (r *run) finishChanges() {
	if r.prepared == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), changesPatience)
	defer cancel()
	defer context.AfterFunc(r.ctx, func() { time.AfterFunc(stoppedChangesPatience, cancel) })()
	r.prepared.Changes.Finish(ctx)
}

// Patch writes the changes of a run's thread as they stood after that run. With sinceRunID, it
// writes only those made after that earlier run.
func (r *Runner) Patch(ctx context.Context, runID, sinceRunID string, patch io.Writer) error {
	j, err := r.journals.Get(runID)
	if err != nil {
		return err
	}
	family := r.NewFamily()
	t, err := r.state.loadThread(j.Record().ThreadID)
	if err != nil {
		return err
	}
	env, err := r.config.Environment.forAgent(ctx, family, r.config.User)
	if err != nil {
		return err
	}
	job := &Job{Dir: t.state.Workdir, StateDir: t.dir, Env: env, User: r.config.User, Family: family}
	return r.config.Workspaces.Patch(ctx, job, runID, sinceRunID, patch)
}
