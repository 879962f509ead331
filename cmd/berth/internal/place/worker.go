package place

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"

	"github.com/berth-run/berth/container/client"
)

// A Worker is the Place behind BERTH_URL.
type Worker struct{ API *client.Worker }

var leaseID = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,128}$`)

// Address implements Place.
func (w Worker) Address() string { return w.API.URL() }

// Find implements Place.
func (w Worker) Find(ctx context.Context, threadID string) (*Box, error) {
	thread, err := w.API.Thread(ctx, threadID, 1)
	if thread == nil {
		return nil, err
	}
	return w.box(thread), nil
}

func (w Worker) box(thread *client.Thread) *Box {
	lease, state := thread.Lease, Asleep
	if thread.State == "awake" {
		state = map[bool]string{true: Running, false: Starting}[lease.State == "running"]
	}
	return &Box{
		ThreadID:  thread.ID,
		Claim:     lease.Labels[claimLabel],
		Workdir:   thread.Workdir,
		Image:     lease.Image,
		State:     state,
		Name:      thread.LeaseID,
		CreatedAt: lease.CreatedAt,
		ExpiresAt: lease.ExpiresAt,
		Runs:      thread.Runs,
		Client:    w.API.Client(thread),
	}
}

func checkID(threadID string) error {
	if !leaseID.MatchString(threadID) || threadID == "." || threadID == ".." {
		return cleanFailure{fmt.Errorf("on a Worker, a new thread's id is 1 to 128 of A-Z a-z 0-9 _ . : -, which %q is not", threadID)}
	}
	return nil
}

func judge(err error) error {
	if client.Declined(err) {
		return cleanFailure{err}
	}
	return err
}

// Create implements Place.
func (w Worker) Create(ctx context.Context, spec Spec) (*Box, error) {
	if err := checkID(spec.ThreadID); err != nil {
		return nil, err
	}
	if spec.TTL < 0 || spec.IdleTimeout < 0 {
		return nil, cleanFailure{errors.New("--ttl and --idle-timeout must be positive")}
	}
	lease, err := w.API.CreateLease(ctx, client.LeaseSettings{
		ID: spec.ThreadID, Workdir: spec.Workdir, Image: spec.Image, InstanceType: spec.InstanceType, Sleeps: spec.Lasting,
		TTLSeconds: int64(math.Ceil(spec.TTL.Seconds())), IdleTimeoutSeconds: int64(math.Ceil(spec.IdleTimeout.Seconds())),
		Labels: map[string]string{claimLabel: spec.Claim},
	})
	switch {
	case err != nil:
		return nil, judge(err)
	case lease.ID != spec.ThreadID:
		return nil, fmt.Errorf("the answer from %s is not a lease", w.Address())
	case lease.Labels[claimLabel] != spec.Claim:
		return nil, cleanFailure{fmt.Errorf("someone else has just started a thread %s; choose another id", spec.ThreadID)}
	}
	return w.box(
		&client.Thread{ID: lease.ID, State: "awake", LeaseID: lease.ID, Workdir: cmp.Or(lease.Workdir, spec.Workdir), Lease: lease},
	), nil
}

// Wake implements Place.
func (w Worker) Wake(ctx context.Context, box *Box) error {
	if box.State != Asleep { // the Worker holds requests for a container that is starting
		return nil
	}
	return w.change(ctx, box, w.API.Wake)
}

// Sleep implements Place.
func (w Worker) Sleep(ctx context.Context, box *Box) error { return w.change(ctx, box, w.API.Sleep) }

func (w Worker) change(ctx context.Context, box *Box, ask func(context.Context, string) (*client.Thread, error)) error {
	thread, err := ask(ctx, box.ThreadID)
	if err == nil {
		*box = *w.box(thread)
	}
	return err
}

// Remove implements Place.
func (w Worker) Remove(ctx context.Context, box *Box) error { return w.API.Delete(ctx, box.ThreadID) }

// Fork implements Place.
func (w Worker) Fork(_ context.Context, from *Box) (Forker, error) {
	return workerForker{w, from.ThreadID}, nil
}

type workerForker struct {
	Worker
	from string
}

func (f workerForker) Start(ctx context.Context, threadID string) (*Box, error) {
	if err := checkID(threadID); err != nil {
		return nil, err
	}
	thread, err := f.API.Fork(ctx, f.from, threadID)
	if err != nil {
		return nil, judge(err)
	}
	return f.box(thread), nil
}

func (workerForker) Close(context.Context) error { return nil }
