package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/config"
	"github.com/berth-run/berth/cmd/berth/internal/filesync"
	"github.com/berth-run/berth/cmd/berth/internal/image"
	"github.com/berth-run/berth/cmd/berth/internal/place"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/harness/event"
)

// containerWishes are the flags of the commands that may start a container and sync it.
type containerWishes struct {
	Image string `help:"The image. On Docker, one of Berth's variants or any that has berthd. On a Worker, one that it names."`
	place.Limits
	NoSync bool `xor:"sync" help:"Send nothing of the checkout."`
	Resync bool `xor:"sync" help:"Make every file of the checkout the same in the container, even over an agent's changes."`
}

// A provision gets a thread a container that is awake and has the project.
type provision struct {
	*site
	containerWishes
	project  checkout.Checkout
	settings *config.Config
	models   modelRoutes
	// forAgent is set if a run follows, and lasting if the container may be used again.
	forAgent, lasting bool

	// These say how it went.
	synced              filesync.Result
	leaseTime, syncTime time.Duration
}

// provide is for a thread that is held. A container that it makes is Disposable and not yet Ready.
// With mayCreate false, the thread must have one.
func (p *provision) provide(ctx context.Context, mayCreate bool) error {
	began := time.Now()
	if err := p.obtain(ctx, mayCreate); err != nil {
		return err
	}
	p.leaseTime = time.Since(began)
	began = time.Now()
	defer func() { p.syncTime = time.Since(began) }()
	if p.fresh {
		return p.fill(ctx)
	}
	return p.update(ctx)
}

func (p *provision) obtain(ctx context.Context, mayCreate bool) error {
	hadOne := p.thread.Container != nil && p.thread.Container.Ready
	stale, err := p.locate(ctx)
	switch {
	case err != nil:
		return err
	case p.box != nil && stale:
		return p.replaced()
	case p.box != nil:
		return p.reuse(ctx)
	case !mayCreate:
		return p.missing()
	case len(p.thread.Messages) > 0:
		say("The thread's container is gone. A new one gets the project as it is now, and the conversation so far.")
	case hadOne:
		say("The thread's container is gone. A new one gets the project as it is now.")
	}
	spec := place.Spec{
		ThreadID: p.thread.ID, Claim: rand.Text(), Project: p.project.Top, Image: cmp.Or(p.Image, p.settings.Image),
		Workdir: path.Join("/workspace", cmp.Or(strings.Trim(filepath.Base(p.project.Top), "/"), "project")),
		Env:     p.models.env, Models: p.models.identity(), Limits: p.Limits, Lasting: p.lasting || p.forAgent,
	}
	record := records.Container{Claim: spec.Claim, Project: spec.Project, Workdir: spec.Workdir, Image: spec.Image}
	return p.acquire(ctx, record, func() (*place.Box, error) { return p.place.Create(ctx, spec) })
}

func (p *provision) reuse(ctx context.Context) error {
	stop := "end it with berth stop " + p.word()
	wanted := p.Image
	record := p.thread.Container
	if p.onDocker() {
		wanted = image.Tag(wanted)
	}
	switch {
	case record == nil && p.forAgent && !p.NoSync:
		return fmt.Errorf(
			"thread %s has a container that this user did not start with berth; choose another id, or add --no-sync to continue it as it is",
			p.thread.ID,
		)
	case wanted != "" && wanted != p.box.Image:
		return fmt.Errorf("the thread's container has the image %s; leave out --image, or %s", p.box.Image, stop)
	case p.Limits != place.Limits{} && (record == nil || record.Ready):
		return fmt.Errorf(
			"--instance-type, --idle-timeout and --ttl are for a new container, and the thread has one; leave them out, or %s",
			stop,
		)
	case p.forAgent && p.onDocker() && p.box.Models != p.models.identity():
		return fmt.Errorf("the thread's container was started with another model address, or another use of --script; %s", stop)
	case record == nil && p.forAgent:
		guest := p.record()
		guest.Place = p.place.Address()
		guest.Claim = p.box.Claim
		guest.Project = p.project.Top
		guest.Guest = true
		p.thread.Container = &guest
	case record != nil && !record.Ready: // the command that asked for it did not see it through
		p.fresh = true
	}
	return p.wake(ctx)
}

// ready marks the container as complete.
func (s *site) ready(keep bool) error {
	record := s.thread.Container
	record.Ready = true
	record.Disposable = !keep
	record.State = s.box.State
	return s.thread.Save()
}

func (s *site) syncer(project checkout.Checkout) *filesync.Syncer {
	return &filesync.Syncer{
		Project: project,
		Berthd:  s.box.Client,
		Workdir: s.box.Workdir,
		Dir:     s.thread.SyncDir(),
		Marked:  !s.onDocker(),
		Quiet:   s.quiet,
	}
}

func (p *provision) fill(ctx context.Context) (err error) {
	if p.NoSync || p.thread.Container.LastRunID != "" || len(p.box.Runs) > 0 { // a fork has its files
		return nil
	}
	if p.synced, err = p.syncer(p.project).Fill(ctx, !p.lasting); err != nil {
		return fmt.Errorf("%s could not be copied: %w", p.project.Top, err)
	}
	p.thread.Container.Synced = p.lasting
	p.hint(
		fmt.Sprintf(
			"Copied %s (%s) to %s in %s.",
			render.Count(p.synced.Files, "file"),
			render.Size(p.synced.Bytes),
			p.box.Workdir,
			p.box.Image,
		),
	)
	return nil
}

func (p *provision) update(ctx context.Context) error {
	run, err := p.latestRun(ctx)
	running := run != nil && run.Status == event.Running
	switch {
	case err != nil:
		return err
	case running && p.forAgent:
		return p.busy()
	case p.NoSync:
		return nil
	case !p.record().Synced:
		say("The checkout is not synced, since this container was not set up for that.")
		return nil
	case p.record().Project != p.project.Top:
		return fmt.Errorf(
			"the container has a copy of %s, and the checkout's top is now %s; add --no-sync, or start another",
			p.record().Project,
			p.project.Top,
		)
	case running:
		behind, err := p.syncer(p.project).Behind(ctx)
		if behind > 0 {
			say(fmt.Sprintf("An agent is at work in the container, so your changes to %s are not synced.", render.Count(behind, "file")))
		}
		return err
	}
	if err := p.noteAppliedByHand(ctx, p.project); err != nil {
		return err
	}
	p.synced, err = p.syncer(p.project).
		Update(ctx, filesync.Options{AgentWorked: run != nil || p.record().LastRunID != "", Overwrite: p.Resync})
	if _, conflict := errors.AsType[filesync.Conflict](err); conflict {
		return fmt.Errorf(
			"%w\nNothing was changed. Take them with berth apply %s, leave them with --no-sync, or overwrite them with --resync",
			err,
			p.word(),
		)
	} else if err != nil {
		return fmt.Errorf("%s could not be synced: %w", p.project.Top, err)
	}
	if p.synced.Whole {
		say("The container's workspace was empty, so the project has been copied again.")
		p.thread.Container.AppliedRunID = ""
		p.thread.Container.SavedRunID = ""
		return p.thread.Save()
	} else if p.synced.Files+p.synced.Removed > 0 {
		p.hint(
			fmt.Sprintf(
				"Synced %s (%s) to thread %s, and removed %d.",
				render.Count(p.synced.Files, "file"),
				render.Size(p.synced.Bytes),
				p.word(),
				p.synced.Removed,
			),
		)
	}
	return nil
}
