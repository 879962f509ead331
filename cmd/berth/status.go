package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/berth-run/berth/cmd/berth/internal/place"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/harness/event"
)

// A summary is what --json says of a container.
type summary struct {
	ThreadID   string        `json:"threadId"`
	State      string        `json:"state"`
	Place      string        `json:"place"`
	Container  string        `json:"container,omitempty"`
	Image      string        `json:"image"`
	Project    string        `json:"project"`
	Workdir    string        `json:"workdir"`
	CreatedAt  time.Time     `json:"createdAt"`
	ExpiresAt  time.Time     `json:"expiresAt,omitzero"`
	SnapshotOf string        `json:"snapshotOf,omitempty"`
	Run        *event.Record `json:"run,omitzero"`
}

func (s *site) summary() summary {
	r := s.record()
	sum := summary{
		ThreadID: s.thread.ID, State: r.State, Place: s.place.Address(), Image: r.Image, Project: r.Project, Workdir: r.Workdir,
		CreatedAt: r.CreatedAt.UTC(), SnapshotOf: r.SnapshotOf,
	}
	if s.box != nil {
		sum.State, sum.Container, sum.ExpiresAt = s.box.State, s.box.Name, s.box.ExpiresAt
	}
	return sum
}

// print names a container that has just been made.
func (s *site) print(asJSON bool) {
	if asJSON {
		printJSON(s.summary())
	} else {
		fmt.Println(render.Inert(s.thread.ID))
	}
}

func age(since time.Time) string { return time.Since(since).Round(time.Second).String() }

func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, render.Inert(strings.Join(row, "\t")))
	}
	return table.Flush()
}

type statusCommand struct {
	threadArgument
	JSON bool `help:"Print it as JSON."`
}

// Run wakes nothing.
func (c *statusCommand) Run() error {
	return inSite(c.Thread, func(ctx context.Context, s *site) (err error) {
		sum := s.summary()
		if sum.Run, err = s.peekRun(ctx); err != nil {
			return err
		} else if c.JSON {
			printJSON(sum)
			return nil
		}
		rows := [][]string{{"Thread", sum.ThreadID}, {"State", sum.State}, {"Place", sum.Place}, {"Image", sum.Image}, {"Project", sum.Project}, {"Workdir", sum.Workdir}, {"Age", age(sum.CreatedAt)}}
		if !sum.ExpiresAt.IsZero() {
			rows = append(rows, []string{"Deadline", "in " + time.Until(sum.ExpiresAt).Round(time.Second).String()})
		}
		if run := sum.Run; run != nil {
			text := fmt.Sprintf("%s, started %s ago", run.Status, age(time.UnixMilli(run.StartedAt)))
			if run.Error != nil {
				text += ": " + run.Error.Error()
			}
			rows = append(rows, []string{"Run", text})
		}
		if saved := s.record().SavedRunID; saved != "" {
			rows = append(rows, []string{"Unapplied", s.patchFile(saved)})
		}
		return printTable(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
	})
}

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
			rows[0][0], rows[0][1] = "SNAPSHOT", "OF"
		}
		for _, s := range sites {
			if s.box == nil && (s.onDocker() || s.thread.Container == nil) {
				continue
			}
			if sum := s.summary(); c.JSON {
				printJSON(sum)
			} else if snapshots {
				rows = append(rows, []string{strings.TrimPrefix(sum.ThreadID, snapshotPrefix), sum.SnapshotOf, age(sum.CreatedAt), sum.Image, sum.Project})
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

// refreshPatience is how long a refresh waits for another command to finish with a record.
const refreshPatience = time.Second

// refresh brings the record up to date, unless another command is at work on it.
func (s *site) refresh(ctx context.Context) error {
	waiting, cancel := context.WithTimeoutCause(ctx, refreshPatience, records.ErrBusy)
	defer cancel()
	err := s.thread.Hold(waiting, func() error {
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
	if errors.Is(err, records.ErrBusy) {
		return nil
	}
	return err
}

// atOnce bounds the containers that one command works on at the same time.
const atOnce = maxForks

// forEach does work for all items side by side, and joins the errors.
func forEach[T any](items []T, work func(int, T) error) error {
	errs, slots := make([]error, len(items)), make(chan struct{}, atOnce)
	var working sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		working.Go(func() {
			errs[i] = work(i, item)
			<-slots
		})
	}
	working.Wait()
	return errors.Join(errs...)
}

// failed says an error of a command that did get to work, and so is not one of usage.
func failed(err error) error {
	if err == nil {
		return nil
	}
	say("berth: " + err.Error())
	return exitFailed
}
