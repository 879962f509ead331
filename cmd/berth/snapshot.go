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

const (
	maxForks = 16
	// snapshotPrefix begins the id of a snapshot, which is a fork that is put to sleep and never woken.
	snapshotPrefix = "snapshot-"
)

var snapshotName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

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
	from, record := origin.thread, origin.record()
	if err := cmp.Or(os.RemoveAll(s.thread.SyncDir()), filesync.CopyState(from.SyncDir(), s.thread.SyncDir())); err != nil {
		return err
	}
	record.Claim, record.Guest, record.SnapshotOf, record.SavedRunID = origin.box.Claim, false, "", ""
	if err := s.acquire(ctx, record, func() (*place.Box, error) { return forker.Start(ctx, s.thread.ID) }); err != nil {
		return err
	}
	s.thread.Harness, s.thread.Model, s.thread.Messages = from.Harness, from.Model, slices.Clone(from.Messages)
	return s.ready(false)
}

// firstOf picks from the errors of work that was done side by side, which tend to be the same. It
// prefers one that has not been said.
func firstOf(joined error) error {
	var all interface{ Unwrap() []error }
	if !errors.As(joined, &all) {
		return joined
	}
	for _, err := range all.Unwrap() {
		if _, said := errors.AsType[exitCode](err); !said {
			return err
		}
	}
	return all.Unwrap()[0]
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

type snapshotCommand struct {
	Create snapshotCreateCommand `cmd:"" help:"Keep a thread's files and its agent's session as they are now."`
	List   snapshotListCommand   `cmd:"" help:"List the snapshots."`
	Fork   snapshotForkCommand   `cmd:"" help:"Start new threads from a snapshot."`
	Delete snapshotDeleteCommand `cmd:"" help:"Delete snapshots. Their forks stay."`
}

type snapshotCreateCommand struct {
	Name   string `arg:"" optional:"" help:"The default is a random one."`
	Thread string `short:"t" placeholder:"ID" help:"The thread. The default is the current project's only one."`
	JSON   bool   `help:"Print it as JSON."`
}

func (c *snapshotCreateCommand) Run() error {
	name := cmp.Or(c.Name, records.NewID())
	if !snapshotName.MatchString(name) {
		return errors.New("a snapshot's name is up to 64 of A-Z a-z 0-9 _ . -, and begins with none of the last two")
	}
	return inSite(c.Thread, func(ctx context.Context, s *site) error {
		if existing, err := records.Open(snapshotPrefix+name, ""); err == nil && existing.Container != nil {
			return fmt.Errorf("there is a snapshot named %s already; berth snapshot delete removes it", name)
		}
		snapshot, err := openSite(s.place, snapshotPrefix+name, s.thread.Workdir)
		if err != nil {
			return err
		}
		snapshot.quiet = true
		err = s.copyTo(ctx, []*site{snapshot}, func(*site) error {
			snapshot.thread.Container.SnapshotOf = s.thread.ID
			if err := snapshot.sleep(ctx); err != nil {
				return err
			}
			return snapshot.ready(true)
		})
		if err == nil && c.JSON {
			snapshot.print(true)
		} else if err == nil {
			fmt.Println(name)
			say("Start threads from it with: berth snapshot fork " + name)
		}
		return err
	})
}

type snapshotListCommand struct{ listCommand }

func (c *snapshotListCommand) Run() error { return c.list(true) }

// openSnapshot takes a snapshot's name, or its id as --json gives it.
func openSnapshot(where place.Place, name string) (*site, error) {
	for _, id := range []string{snapshotPrefix + name, name} {
		if s, err := openSite(where, id, ""); err != nil || s.thread.Container != nil && s.thread.Container.SnapshotOf != "" {
			return s, err
		}
	}
	return nil, fmt.Errorf("there is no snapshot named %s; berth snapshot list shows those that there are", name)
}

type snapshotForkCommand struct {
	Name  string `arg:""`
	Count int    `default:"1" help:"How many threads to start."`
	JSON  bool   `help:"Print a JSON object for each."`
}

func (c *snapshotForkCommand) Run() error {
	if c.Count < 1 || c.Count > maxForks {
		return fmt.Errorf("--count takes 1 to %d", maxForks)
	}
	return connected(func(ctx context.Context, where place.Place) error {
		s, err := openSnapshot(where, c.Name)
		if err != nil {
			return err
		}
		forks, err := newForks(s, forkName(s.thread.ID[len(snapshotPrefix):]), c.Count)
		if err == nil {
			err = s.copyTo(ctx, forks, func(fork *site) error { return fork.ready(true) })
		}
		if err != nil {
			return err
		}
		for _, fork := range forks {
			fork.print(c.JSON)
		}
		return nil
	})
}

type snapshotDeleteCommand struct {
	Names []string `arg:""`
}

func (c *snapshotDeleteCommand) Run() error {
	return connected(func(ctx context.Context, where place.Place) error {
		var snapshots []*site
		for _, name := range c.Names {
			s, err := openSnapshot(where, name)
			if err != nil {
				return err
			}
			snapshots = append(snapshots, s)
		}
		return failed(forEach(snapshots, func(_ int, s *site) error { return s.stop(ctx, false, true) }))
	})
}
