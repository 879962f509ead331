package threads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/filesync"
	"github.com/berth-run/berth/cmd/berth/internal/parallel"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/container/host"
)

// MaxForks is the most forks that one command makes. They all start at once.
const MaxForks = parallel.Limit

// ForkStem returns a new stem for the ids of a thread's forks, which every host accepts.
func ForkStem(threadID string) string {
	stem := regexp.MustCompile(`[^\w.-]+`).ReplaceAllString(threadID, "-")
	return stem[:min(len(stem), 64)] + "-" + records.NewID()[:4]
}

// OpenForks opens the new threads STEM-1, STEM-2 and so on, in the origin's project.
func (f Finder) OpenForks(origin *Thread, stem string, count int) (forks []*Thread, err error) {
	for i := range count {
		fork, err := f.Open(fmt.Sprintf("%s-%d", stem, i+1), origin.Record.Workdir)
		if err != nil {
			return nil, err
		}
		forks = append(forks, fork)
	}
	return forks, nil
}

// OccupyAll keeps berth cleanup away from the threads until leave is called. After an error, none is occupied.
func OccupyAll(threads []*Thread) (leave func(), err error) {
	var leaves []func()
	leaveAll := func() {
		for _, leave := range leaves {
			leave()
		}
	}
	for _, t := range threads {
		leave, err := t.Record.Occupy()
		if err != nil {
			leaveAll()
			return nil, err
		}
		leaves = append(leaves, leave)
	}
	return leaveAll, nil
}

// ForkInto copies the container and the conversation into new threads. They are ready, and disposable
// until the caller says otherwise. After an error, some may have a container, which Discard removes.
func (h Held) ForkInto(ctx context.Context, forks []*Thread) error {
	forker, err := h.Host.Fork(ctx, h.Container)
	if err != nil {
		return fmt.Errorf("thread %s cannot be copied: %w", h.ID(), err)
	}
	errs := parallel.Each(forks, func(fork *Thread) error {
		return fork.Hold(ctx, func(fork Held) error { return fork.startFrom(ctx, h, forker) })
	})
	return errors.Join(FirstOf(errs), forker.Close(ctx))
}

// startFrom makes h a copy of origin, which it only reads.
func (h Held) startFrom(ctx context.Context, origin Held, forker host.Forker) error {
	// A fork has its origin's claim, so it could not be told from an earlier fork of the same id.
	if _, err := h.reconcile(ctx); err != nil {
		return err
	}
	if h.Container != nil {
		return fmt.Errorf("%s exists already; choose another name", h.ID())
	}
	syncDir := h.Record.SyncDir()
	if err := cmp.Or(os.RemoveAll(syncDir), filesync.CopyState(origin.Record.SyncDir(), syncDir)); err != nil {
		return err
	}
	record := origin.Known()
	record.Claim = origin.Container.Claim
	record.Guest = false
	record.SnapshotOf = ""
	record.SavedRunID = ""
	if err := h.acquire(ctx, record, func() (*host.Container, error) { return forker.Start(ctx, h.ID()) }); err != nil {
		return err
	}
	h.Record.Harness = origin.Record.Harness
	h.Record.Model = origin.Record.Model
	h.Record.Messages = slices.Clone(origin.Record.Messages)
	return h.MarkReady(false)
}

// copyTo makes all of the forks and has finish complete each, or leaves none.
func (t *Thread) copyTo(ctx context.Context, forks []*Thread, finish func(fork Held) error) error {
	leave, err := OccupyAll(forks)
	if err != nil {
		return err
	}
	defer leave()
	err = t.Hold(ctx, func(h Held) error {
		if err := h.checkCopyable(ctx); err != nil {
			return err
		}
		return h.ForkInto(ctx, forks)
	})
	if err == nil {
		err = FirstOf(parallel.Each(forks, func(fork *Thread) error { return fork.HoldIfPresent(ctx, nil, finish) }))
	}
	if err != nil {
		return errors.Join(err, Discard(ctx, forks...))
	}
	return nil
}

// checkCopyable also records a patch that was applied by hand, so that no copy offers it again.
func (h Held) checkCopyable(ctx context.Context) error {
	if err := h.require(ctx); err != nil {
		return err
	}
	if !h.Known().Ready {
		return fmt.Errorf("the container of thread %s was never completed", h.ID())
	}
	if project, err := checkout.Find(ctx, h.Record.Workdir); err == nil && h.Record.Container != nil {
		return h.noteAppliedByHand(ctx, project)
	}
	return nil
}
