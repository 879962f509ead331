package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/report"
	"github.com/berth-run/berth/cmd/berth/internal/terminal"
	"github.com/berth-run/berth/cmd/berth/internal/threads"
)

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
	return onThread(c.Thread, func(ctx context.Context, origin *threads.Thread) error {
		finder := threads.Finder{Host: origin.Host, Observer: report.Notes{Quiet: true}}
		snapshot, err := finder.CreateSnapshot(ctx, origin, name)
		switch {
		case err != nil:
			return err
		case c.JSON:
			terminal.PrintJSON(report.Summarize(snapshot))
		default:
			terminal.Print(name)
			terminal.Say("Start threads from it with: berth snapshot fork " + name)
		}
		return nil
	})
}

type snapshotListCommand struct{ listCommand }

func (c *snapshotListCommand) Run() error {
	return c.list(listing{
		includes: (*threads.Thread).IsSnapshot,
		titles:   []string{"SNAPSHOT", "OF"},
		cells:    func(t *threads.Thread, s report.Summary) []string { return []string{t.SnapshotName(), s.SnapshotOf} },
	})
}

type snapshotForkCommand struct {
	Name  string `arg:""`
	Count int    `default:"1" help:"How many threads to start."`
	JSON  bool   `help:"Print a JSON object for each."`
}

func (c *snapshotForkCommand) Run() error {
	if c.Count < 1 || c.Count > threads.MaxForks {
		return fmt.Errorf("--count takes 1 to %d", threads.MaxForks)
	}
	return onHost(func(ctx context.Context, finder threads.Finder) error {
		forks, err := finder.ForkSnapshot(ctx, c.Name, c.Count)
		if err != nil {
			return err
		}
		for _, fork := range forks {
			report.NewThread(fork, c.JSON)
		}
		return nil
	})
}

type snapshotDeleteCommand struct {
	Names []string `arg:""`
}

func (c *snapshotDeleteCommand) Run() error {
	return onHost(func(ctx context.Context, finder threads.Finder) error {
		var snapshots []*threads.Thread
		for _, name := range c.Names {
			snapshot, err := finder.OpenSnapshot(name)
			if err != nil {
				return err
			}
			snapshots = append(snapshots, snapshot)
		}
		return report.Failed(stopAll(ctx, snapshots, threads.StopOptions{MayBeGone: true}))
	})
}
