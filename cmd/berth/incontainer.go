package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/image"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/container/docker"
	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/idname"
)

// A containerRun is a localRun on Docker.
type containerRun struct {
	*localRun
	project   checkout.Checkout
	models    modelRoutes
	container *docker.Container
	// keep is set if the container must outlive the command.
	keep bool
}

func (r *localRun) inContainer(interrupted context.Context) (err error) {
	c := &containerRun{localRun: r, models: routeModels(r.modelEnv)}
	if err := r.checkKey(); err != nil {
		return err
	}
	engine, err := docker.Connect(interrupted)
	if err != nil {
		return fmt.Errorf("%w\n--host runs the agent with no container", err)
	}
	if c.project, err = checkout.Find(interrupted, r.thread.Workdir); err != nil {
		return err
	}
	defer func() {
		if c.container != nil && !c.keep {
			err = errors.Join(err, reportRemoval(interrupted, c.container))
		}
	}()
	if err := c.provide(interrupted, engine); err != nil {
		return err
	}
	// Tunnels outlast an interrupt, since the cancelled run still has tool calls to abort.
	connected, disconnect := context.WithCancel(context.WithoutCancel(interrupted))
	defer disconnect()
	if err := c.connect(connected); err != nil {
		return err
	}
	final, err := r.follow(interrupted, c.container.Client)
	if err = c.conclude(connected, final, err); err == nil && !r.JSON {
		r.previews.Linger(interrupted, say)
	}
	return err
}

func reportRemoval(ctx context.Context, container *docker.Container) error {
	if err := container.Remove(ctx); err != nil {
		say("berth: " + err.Error())
		return exitFailed
	}
	return nil
}

// provide finds the thread's container, or starts one and copies the project in.
func (c *containerRun) provide(ctx context.Context, engine *docker.Engine) (err error) {
	name := cmp.Or(c.Image, c.settings.Image, "default")
	if c.container, err = findContainer(ctx, engine, c.thread.ID); err != nil {
		return err
	}
	if c.keep = c.container != nil; c.keep {
		return c.reuse(ctx)
	}
	if err := image.Ensure(ctx, engine, name, os.Stderr); err != nil {
		return err
	}
	if len(c.thread.Messages) > 0 {
		say("The thread's container is gone. A new one gets the project as it is now, and the conversation so far.")
	}
	c.container, err = engine.Start(ctx, docker.Spec{
		Name: "berth-" + idname.Of(c.thread.ID), Image: image.Tag(name), Env: c.models.env,
		Labels: map[string]string{
			threadLabel: c.thread.ID, projectLabel: c.project.Top, modelsLabel: c.models.identity(),
			workdirLabel: path.Join("/workspace", cmp.Or(strings.Trim(filepath.Base(c.project.Top), "/"), "project")),
		},
	})
	if err != nil {
		return explainStart(err)
	}
	if err := c.copyIn(ctx); err != nil {
		return err
	}
	c.thread.ContainerID, c.thread.AppliedRunID, c.thread.SavedRunID = c.container.ID, "", ""
	c.keep = c.Keep || c.Thread != ""
	return c.thread.Save()
}

func (c *containerRun) reuse(ctx context.Context) error {
	stop := "end it with berth stop " + c.threadWord()
	switch {
	case c.container.ID != c.thread.ContainerID:
		return fmt.Errorf("the thread has a container that was never filled, or that this user has no record of; %s", stop)
	case c.Image != "" && image.Tag(c.Image) != c.container.Image:
		return fmt.Errorf("the thread's container has the image %s; leave out --image, or %s", c.container.Image, stop)
	case c.container.Labels[modelsLabel] != c.models.identity():
		return fmt.Errorf("the thread's container was started with another model address, or another use of --script; %s", stop)
	}
	return c.container.Wake(ctx)
}

func (c *containerRun) copyIn(ctx context.Context) error {
	project, err := c.project.Copy(ctx)
	if err != nil {
		return err
	}
	defer project.Close()
	progress := render.NewProgress(os.Stderr, "Copying", project.Bytes)
	berthd, workdir := c.container.Client, c.container.Labels[workdirLabel]
	err = sendArchive(ctx, berthd, client.File{Path: workdir, User: "agent"}, client.UnpackOptions{Bytes: project.Bytes},
		func(output io.Writer) error { return project.Write(output, progress.Add) })
	if progress.Close(); err != nil {
		return fmt.Errorf("%s could not be copied: %w", c.project.Top, err)
	}
	// The index came without file times. This spares every later git command from reading all files.
	refresh := wire.Exec{Command: "test ! -d .git || git update-index -q --refresh", Cwd: workdir, User: "agent"}
	if _, err := berthd.Exec(ctx, refresh, io.Discard, io.Discard); err != nil {
		return err
	}
	c.hint(fmt.Sprintf("Copied %s (%s) to %s in %s.", render.Count(project.Files(), "file"), render.Size(project.Bytes), workdir, c.container.Image))
	return nil
}

// connect brings the tools and any local model into the container, and points the request at it.
func (c *containerRun) connect(ctx context.Context) error {
	berthd := c.container.Client
	c.request.Workdir = c.container.Labels[workdirLabel]
	if resolved, err := filepath.EvalSymlinks(c.thread.Workdir); err == nil {
		if below, _ := filepath.Rel(c.project.Top, resolved); filepath.IsLocal(below) && below != "." {
			c.request.SystemPrompts = append(c.request.SystemPrompts, "The user is working in the subdirectory "+below+".")
		}
	}
	c.previews.Offer(c.request, berthd)
	if c.tools.Address != "" {
		port, err := berthd.Tunnel(ctx, 0, c.tools.Address)
		if err != nil {
			return err
		}
		c.tools.Offer(c.request, fmt.Sprint("127.0.0.1:", port))
	}
	return c.models.open(ctx, berthd)
}

// conclude takes the agent's work out. If it cannot, the container is kept, since the work is only there.
func (c *containerRun) conclude(ctx context.Context, final *event.Event, err error) error {
	if _, began := errors.AsType[exitCode](err); err != nil && !began {
		return err
	}
	result := err
	if err == nil {
		result = outcome(final)
		err = c.takeChanges(ctx, result == nil)
	}
	if errors.Is(err, errConflict) {
		result = cmp.Or[error](result, exitConflict)
	} else if err != nil {
		if _, said := errors.AsType[exitCode](err); !said {
			say("berth: the agent's changes could not be fetched: " + err.Error())
		}
		c.keep, result = true, cmp.Or[error](result, exitFailed)
		say("The container is kept, so that nothing is lost: berth cp and berth shell reach it, and berth stop " + c.threadWord() + " ends it.")
		return result
	}
	if c.keep {
		c.hint(fmt.Sprintf("Continue with: berth run --thread %s PROMPT. End it with: berth stop %[1]s", c.threadWord()))
	}
	return result
}
