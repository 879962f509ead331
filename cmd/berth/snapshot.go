package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/berth-run/berth/cmd/berth/internal/place"
	"github.com/berth-run/berth/cmd/berth/internal/records"
)

// snapshotPrefix begins the id of a snapshot, which is a fork that is put to sleep and never woken.
const snapshotPrefix = "snapshot-"

var snapshotName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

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
		return failed(forEach(snapshots, func(_ int, s *site) error { return s.stop(ctx, stopping{mayBeGone: true}) }))
	})
}
