package main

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
	"github.com/berth-run/berth/cmd/berth/internal/place"
	"github.com/berth-run/berth/cmd/berth/internal/records"
)

const maxForks = 16

// newForks returns sites for so many new threads, named after another.
func newForks(from *site, name string, count int) (forks []*site, err error) {
	for i := range count {
		fork, err := openSite(from.place, fmt.Sprintf("%s-%d", name, i+1), from.thread.Workdir)
		if err != nil {
			return nil, err
		}
		fork.quiet, forks = true, append(forks, fork)
	}
	return forks, nil
}

// forkName returns a new stem for the ids of a thread's forks, which any place accepts.
func forkName(threadID string) string {
	stem := regexp.MustCompile(`[^\w.-]+`).ReplaceAllString(threadID, "-")
	return stem[:min(len(stem), 64)] + "-" + records.NewID()[:4]
}

// forkInto copies the container of a thread that is held into new threads. They are Ready, and
// Disposable until their caller says otherwise. After an error, some may have a container.
func (s *site) forkInto(ctx context.Context, forks []*site) (err error) {
	forker, err := s.place.Fork(ctx, s.box)
	if err != nil {
		return fmt.Errorf("thread %s cannot be copied: %w", s.thread.ID, err)
	}
	defer func() { err = errors.Join(err, forker.Close(ctx)) }()
	return firstOf(forEach(forks, func(_ int, fork *site) error {
		return fork.thread.Hold(ctx, func() error { return fork.become(ctx, s, forker) })
	}))
}

func (s *site) become(ctx context.Context, origin *site, forker place.Forker) error {
	// A fork has its origin's claim, so it could not be told from an earlier one of the same id.
	if _, err := s.locate(ctx); err != nil {
		return err
	} else if s.box != nil {
		return fmt.Errorf("%s exists already; choose another name", s.thread.ID)
	}
	from := origin.thread
	record := origin.record()
	if err := cmp.Or(os.RemoveAll(s.thread.SyncDir()), filesync.CopyState(from.SyncDir(), s.thread.SyncDir())); err != nil {
		return err
	}
	record.Claim = origin.box.Claim
	record.Guest = false
	record.SnapshotOf = ""
	record.SavedRunID = ""
	if err := s.acquire(ctx, record, func() (*place.Box, error) { return forker.Start(ctx, s.thread.ID) }); err != nil {
		return err
	}
	s.thread.Harness = from.Harness
	s.thread.Model = from.Model
	s.thread.Messages = slices.Clone(from.Messages)
	return s.ready(false)
}

// occupyAll keeps berth cleanup from the sites until leave is called, which it must be in any case.
func occupyAll(sites []*site) (leave func(), err error) {
	var leaves []func()
	for _, s := range sites {
		if err == nil {
			if leave, err = s.thread.Occupy(); err == nil {
				leaves = append(leaves, leave)
			}
		}
	}
	return func() {
		for _, leave := range leaves {
			leave()
		}
	}, err
}

// discardAll is discard for the containers that this command has made.
func discardAll(ctx context.Context, sites []*site, outcome error) error {
	return cmp.Or(outcome, firstOf(forEach(sites, func(_ int, s *site) error {
		if !s.fresh {
			return nil
		}
		return s.discard(ctx, nil)
	})))
}

// copyTo makes all of the forks and has finish complete each, or leaves none.
func (s *site) copyTo(ctx context.Context, forks []*site, finish func(*site) error) error {
	leave, err := occupyAll(forks)
	defer leave()
	if err != nil {
		return err
	}
	err = s.thread.Hold(ctx, func() error {
		if err := s.require(ctx); err != nil {
			return err
		} else if !s.record().Ready {
			return fmt.Errorf("the container of thread %s was never completed", s.thread.ID)
		}
		if project, err := checkout.Find(ctx, s.thread.Workdir); err == nil && s.thread.Container != nil {
			if err := s.noteAppliedByHand(ctx, project); err != nil {
				return err
			}
		}
		return s.forkInto(ctx, forks)
	})
	if err == nil {
		err = firstOf(forEach(forks, func(_ int, fork *site) error {
			return fork.change(ctx, func(*records.Container) error { return finish(fork) })
		}))
	}
	if err != nil {
		return discardAll(ctx, forks, err)
	}
	return nil
}
