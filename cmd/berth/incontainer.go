package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/place"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness/event"
)

// A containerRun is an agentRun on Docker or on a Worker.
type containerRun struct {
	*agentRun
	at *provision
	// keep is set if the container must outlive the command.
	keep bool
}

func (r *agentRun) inContainer(interrupted context.Context) (err error) {
	c, err := r.newContainerRun(interrupted)
	if err != nil {
		return err
	}
	// Tunnels outlast an interrupt, since the cancelled run still has tool calls to abort.
	uninterrupted, disconnect := context.WithCancel(context.WithoutCancel(interrupted))
	defer disconnect()
	if r.Fork > 0 {
		return c.inForks(interrupted, uninterrupted)
	}
	defer func() { err = c.finish(interrupted, err) }()
	if err := c.launch(interrupted, uninterrupted); err != nil {
		return err
	}
	if r.Detach {
		c.announce()
		return nil
	}
	viewer := c.viewer(newView(r.JSON, "cancels"))
	changes, result := c.follow(interrupted, viewer)
	if changes != nil {
		result = cmp.Or(result, changes.deliver(uninterrupted, r.Apply && result == nil))
	}
	if viewer.final.Code == event.CloneFailed && r.onWorker && !r.NoSync {
		say("This Worker clones a repository of its own for each thread. To work on that and not on your checkout, add --no-sync.")
	}
	if c.keep && changes != nil {
		c.at.hint(fmt.Sprintf("Continue with: berth run --thread %s PROMPT. End it with: berth stop %[1]s", c.at.word()))
	}
	if result == nil && !r.JSON {
		r.previews.Linger(interrupted, say)
	}
	return result
}

func (r *agentRun) newContainerRun(ctx context.Context) (*containerRun, error) {
	if !r.onWorker {
		if err := r.checkKey(); err != nil {
			return nil, err
		}
	}
	where, err := connect(ctx)
	if worker, isWorker := where.(place.Worker); err == nil && isWorker {
		err = r.fitOffer(ctx, worker.API)
	} else if err != nil && !isWorker {
		err = fmt.Errorf("%w\n--host runs the agent with no container", err)
	}
	if err != nil {
		return nil, err
	}
	at := &provision{
		site: &site{place: where, thread: r.thread, quiet: r.JSON}, containerWishes: r.containerWishes, settings: r.settings,
		models: routeModels(r.modelEnv), forAgent: true, lasting: r.Keep || r.Detach || r.Thread != "" || r.Fork > 0,
	}
	at.project, err = checkout.Find(ctx, r.thread.Workdir)
	return &containerRun{agentRun: r, at: at}, err
}

// finish removes a container that this command made, unless it is to be kept.
func (c *containerRun) finish(interrupted context.Context, outcome error) error {
	if c.at.fresh && !c.keep {
		return c.at.discard(interrupted, outcome)
	}
	return outcome
}

// launch starts the run in the thread's container. No sync can come between its own and the run.
func (c *containerRun) launch(interrupted, uninterrupted context.Context) error {
	return c.thread.Hold(interrupted, func() error {
		if err := c.prepare(interrupted); err != nil {
			return err
		}
		return c.begin(interrupted, uninterrupted)
	})
}

// prepare is for a thread that is held.
func (c *containerRun) prepare(ctx context.Context) error {
	if err := c.at.provide(ctx, true); err != nil {
		return err
	}
	c.keep = c.Thread != "" && c.Fork == 0 || c.Keep || !c.at.fresh
	if err := c.at.ready(c.keep); err != nil {
		return err
	}
	return c.catchUp(ctx)
}

// catchUp adds the answer of a run that nobody followed to its end, and renews the request's history.
func (c *containerRun) catchUp(ctx context.Context) error {
	if runID := c.thread.Unanswered; runID != "" {
		var answer strings.Builder
		for e, err := range c.at.box.Client.Events(ctx, runID, -1) {
			if err == nil { // without it, the history is only poorer
				collectAnswer(&answer, &e.Event)
			}
		}
		if err := c.thread.Answer(runID, answer.String()); err != nil {
			return err
		}
	}
	c.request.Messages = slices.Concat(c.thread.Messages, c.request.Messages[len(c.request.Messages)-1:])
	return nil
}

// begin is for a thread that is held, and whose container is ready.
func (c *containerRun) begin(interrupted, uninterrupted context.Context) error {
	berthd, record := c.at.box.Client, c.thread.Container
	if err := c.connect(uninterrupted); err != nil {
		return err
	}
	if err := cmp.Or(c.completeRequest(interrupted, berthd), interrupted.Err()); err != nil {
		return err
	}
	before := *record
	record.LastRunID = c.request.RunID
	record.Disposable = false
	if err := c.thread.Save(); err != nil {
		return err
	}
	err := berthd.Start(uninterrupted, c.request)
	if client.Declined(err) {
		*record = before
		return cmp.Or(err, c.thread.Save())
	}
	c.keep = c.keep || c.Detach || err != nil
	if err != nil {
		say("berth: it is not known whether the run started: " + err.Error())
		if c.Fork == 0 {
			say(fmt.Sprintf("The container is kept: berth attach %s follows the run, and berth stop %[1]s ends it.", c.at.word()))
		}
		return exitFailed
	}
	if err := c.thread.Ask(c.request); err != nil { // the run must still be followed
		say("berth: the thread could not be saved: " + err.Error())
	}
	return nil
}

// connect brings the tools and any local model into the container, and points the request at it.
func (c *containerRun) connect(ctx context.Context) error {
	berthd := c.at.box.Client
	c.request.Workdir = c.at.box.Workdir
	if resolved, err := filepath.EvalSymlinks(c.thread.Workdir); err == nil && !c.NoSync {
		if below, _ := filepath.Rel(c.at.project.Top, resolved); filepath.IsLocal(below) && below != "." {
			c.mention(ctx, "The user is working in the subdirectory "+below+".")
		}
	}
	if c.onWorker {
		return nil
	}
	c.previews.Offer(c.request, berthd)
	if c.tools.Address != "" {
		port, err := berthd.Tunnel(ctx, 0, c.tools.Address)
		if err != nil {
			return err
		}
		c.tools.Offer(c.request, fmt.Sprint("127.0.0.1:", port))
	}
	return c.at.models.open(ctx, berthd)
}

// mention adds to the system prompt, unless a Worker's app would refuse the run for it.
func (c *containerRun) mention(ctx context.Context, fact string) {
	if worker, isWorker := c.at.place.(place.Worker); isWorker {
		if access, _ := worker.API.Access(ctx); !access.Settings {
			return
		}
	}
	c.request.SystemPrompts = append(c.request.SystemPrompts, fact)
}

// announce names a detached run.
func (c *containerRun) announce() {
	if c.JSON {
		printJSON(map[string]string{"threadId": c.thread.ID, "runId": c.request.RunID})
		return
	}
	fmt.Println(render.Inert(c.thread.ID))
	say(fmt.Sprintf("The run goes on. Follow it with: berth attach %s. Cancel it with: berth cancel %[1]s", c.at.word()))
}

func (c *containerRun) viewer(view render.View) *viewer {
	return &viewer{berthd: c.at.box.Client, thread: c.thread, runID: c.request.RunID, view: view, user: c.user}
}

// follow shows the run, and takes the agent's work out. If it cannot, the container is kept, since
// the work is only there, and there are no changes.
func (c *containerRun) follow(interrupted context.Context, v *viewer) (taken *changes, result error) {
	result = v.follow(interrupted)
	if result == nil {
		var err error
		taken, err = c.at.takeChanges(context.WithoutCancel(interrupted), c.at.project, v.runID, v.usedTools)
		result = v.outcome()
		if err == nil {
			return taken, result
		}
		say(v.label + "berth: the agent's changes could not be fetched: " + err.Error())
	}
	c.keep = true
	say(
		fmt.Sprintf(
			"The container is kept, so that nothing is lost: berth attach, berth cp and berth shell reach it, and berth stop %s ends it.",
			c.at.word(),
		),
	)
	return nil, cmp.Or[error](result, exitFailed)
}
