package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/place"
)

type listCommand struct {
	Refresh bool `help:"Ask the Worker about each, and drop the records of those that are gone. Docker is always asked."`
	JSON    bool `help:"Print a JSON object for each."`
}

func (c *listCommand) Run() error { return c.list(false) }

func (c *listCommand) list(snapshots bool) error {
	return connected(func(ctx context.Context, where place.Place) error {
		sites, err := survey(ctx, where)
		if err != nil {
			return err
		}
		sites = slices.DeleteFunc(sites, func(s *site) bool { return (s.record().SnapshotOf != "") != snapshots })
		var failure error
		if c.Refresh {
			failure = forEach(sites, func(_ int, s *site) error { return s.refresh(ctx) })
		}
		rows := [][]string{{"THREAD", "STATE", "AGE", "IMAGE", "PROJECT"}}
		if snapshots {
			rows[0][0] = "SNAPSHOT"
			rows[0][1] = "OF"
		}
		for _, s := range sites {
			if s.box == nil && (s.onDocker() || s.thread.Container == nil) {
				continue
			}
			if sum := s.summary(); c.JSON {
				printJSON(sum)
			} else if snapshots {
				rows = append(
					rows,
					[]string{strings.TrimPrefix(sum.ThreadID, snapshotPrefix), sum.SnapshotOf, age(sum.CreatedAt), sum.Image, sum.Project},
				)
			} else {
				rows = append(rows, []string{sum.ThreadID, sum.State, age(sum.CreatedAt), sum.Image, sum.Project})
			}
		}
		if !c.JSON {
			err = printTable(rows)
		}
		return cmp.Or(failed(failure), err)
	})
}

// refresh brings the record up to date, unless another command is at work on it.
func (s *site) refresh(ctx context.Context) error {
	return s.holdUnlessBusy(ctx, func() error {
		stale, err := s.locate(ctx)
		switch record := s.thread.Container; {
		case err != nil:
			return fmt.Errorf("thread %s: %w", s.thread.ID, err)
		case stale:
			s.box = nil
			say("Thread " + s.word() + " is gone.")
		case record != nil && record.State != s.box.State:
			record.State = s.box.State
			return s.thread.Save()
		}
		return nil
	})
}
