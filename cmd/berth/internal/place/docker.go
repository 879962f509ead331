package place

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/berth-run/berth/cmd/berth/internal/image"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/container/docker"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/idname"
)

const (
	threadLabel  = "run.berth.thread"
	projectLabel = "run.berth.project"
	workdirLabel = "run.berth.workdir"
	modelsLabel  = "run.berth.models"
	// imageLabel outlasts a fork, whose own image has no name.
	imageLabel = "run.berth.image"

	// stateDir is where berthd keeps the agent's session.
	stateDir = "/var/lib/berth"
)

// AddBerthd is the fix for docker.ErrNoBerthd.
const AddBerthd = "add these lines to its Dockerfile:\n  COPY --from=berth:default /usr/local/bin/berthd /usr/local/bin/\n  CMD [\"berthd\"]"

// Docker is the Place on this machine.
type Docker struct {
	Engine *docker.Engine

	building sync.Mutex
}

// Address implements Place.
func (d *Docker) Address() string { return d.Engine.Host }

// List returns every container that berth has started, newest first. One that is not a thread's has no ThreadID.
func (d *Docker) List(ctx context.Context) ([]*Box, error) {
	containers, err := d.Engine.List(ctx)
	boxes := make([]*Box, len(containers))
	for i, container := range containers {
		boxes[i] = boxOf(container)
	}
	return boxes, err
}

func boxOf(c *docker.Container) *Box {
	return &Box{
		ThreadID:  c.Labels[threadLabel],
		Claim:     c.Labels[claimLabel],
		Workdir:   c.Labels[workdirLabel],
		Image:     cmp.Or(c.Labels[imageLabel], c.Image),
		State:     map[bool]string{true: Running, false: Asleep}[c.Running],
		Name:      c.Name,
		CreatedAt: c.Created,
		Project:   c.Labels[projectLabel],
		Models:    c.Labels[modelsLabel],
		Client:    c.Client,
	}
}

// Find implements Place.
func (d *Docker) Find(ctx context.Context, threadID string) (*Box, error) {
	boxes, err := d.List(ctx)
	for _, box := range boxes {
		if box.ThreadID == threadID {
			return box, nil
		}
	}
	return nil, err
}

var errGone = errors.New("the container has been removed")

// with calls use for a box's container, and updates the box.
func (d *Docker) with(ctx context.Context, box *Box, use func(*docker.Container) error) error {
	containers, err := d.Engine.List(ctx)
	for _, container := range containers {
		if container.Name == box.Name && container.Labels[claimLabel] == box.Claim {
			err := use(container)
			*box = *boxOf(container)
			return err
		}
	}
	return cmp.Or(err, errGone)
}

func nameOf(threadID string) string { return "berth-" + idname.Of(threadID) }

// Create implements Place.
func (d *Docker) Create(ctx context.Context, spec Spec) (*Box, error) {
	if spec.Limits != (Limits{}) {
		return nil, cleanFailure{
			errors.New("--instance-type, --idle-timeout and --ttl are for a Worker; a container on Docker stays until it is stopped"),
		}
	}
	name := cmp.Or(spec.Image, "default")
	d.building.Lock()
	err := image.Ensure(ctx, d.Engine, name, os.Stderr)
	d.building.Unlock()
	if err != nil {
		return nil, cleanFailure{err}
	}
	container, err := d.Engine.Start(ctx, docker.Spec{
		Name: nameOf(spec.ThreadID), Image: image.Tag(name), Env: spec.Env,
		Labels: map[string]string{
			threadLabel: spec.ThreadID, claimLabel: spec.Claim, projectLabel: spec.Project, workdirLabel: spec.Workdir,
			modelsLabel: spec.Models, imageLabel: image.Tag(name),
		},
	})
	if errors.Is(err, docker.ErrNoBerthd) {
		err = fmt.Errorf("%w; %s", err, AddBerthd)
	}
	if err != nil {
		return nil, d.judge(ctx, spec.ThreadID, err)
	}
	return boxOf(container), nil
}

// judge asks the engine whether a failed start has left a container.
func (d *Docker) judge(ctx context.Context, threadID string, failure error) error {
	if box, err := d.Find(context.WithoutCancel(ctx), threadID); box == nil && err == nil {
		return cleanFailure{failure}
	}
	return failure
}

// Wake implements Place.
func (d *Docker) Wake(ctx context.Context, box *Box) error {
	if box.Client != nil && box.State == Running {
		return nil
	}
	return d.with(ctx, box, func(c *docker.Container) error { return c.Wake(ctx) })
}

// Sleep implements Place.
func (d *Docker) Sleep(ctx context.Context, box *Box) error {
	return d.with(ctx, box, func(c *docker.Container) error { return c.Stop(ctx) })
}

// Remove implements Place.
func (d *Docker) Remove(ctx context.Context, box *Box) error {
	if err := d.with(ctx, box, func(c *docker.Container) error { return c.Remove(ctx) }); !errors.Is(err, errGone) {
		return err
	}
	return nil
}

// Fork implements Place.
func (d *Docker) Fork(ctx context.Context, from *Box) (Forker, error) {
	forker := &dockerForker{place: d, from: from.ThreadID}
	return forker, d.with(ctx, from, func(c *docker.Container) (err error) {
		if c.Running {
			if err := c.Wake(ctx); err != nil {
				return err
			}
			// This changes no id. It is refused during a run, and lets a warm agent write its session and exit.
			if err := adopt(ctx, c.Client, forker.from, forker.from); err != nil {
				return err
			}
		}
		forker.Copy, err = c.Copy(ctx, from.Workdir, stateDir)
		return err
	})
}

// adopt accepts a container whose thread has had no run, and so is not known to berthd.
func adopt(ctx context.Context, berthd *client.Client, threadID, fromID string) error {
	if err := berthd.Adopt(ctx, threadID, fromID); !client.HasCode(err, harness.ThreadNotFound) {
		return err
	}
	return nil
}

type dockerForker struct {
	*docker.Copy
	place *Docker
	from  string
}

func (f *dockerForker) Start(ctx context.Context, threadID string) (*Box, error) {
	container, err := f.Copy.Start(ctx, nameOf(threadID), map[string]string{threadLabel: threadID})
	if err == nil {
		if err = adopt(ctx, container.Client, threadID, f.from); err != nil {
			err = errors.Join(err, container.Remove(ctx))
		}
	}
	if err != nil {
		return nil, f.place.judge(ctx, threadID, err)
	}
	return boxOf(container), nil
}
