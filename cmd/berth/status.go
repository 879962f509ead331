package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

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
		sum.State = s.box.State
		sum.Container = s.box.Name
		sum.ExpiresAt = s.box.ExpiresAt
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
		rows := [][]string{
			{"Thread", sum.ThreadID},
			{"State", sum.State},
			{"Place", sum.Place},
			{"Image", sum.Image},
			{"Project", sum.Project},
			{"Workdir", sum.Workdir},
			{"Age", age(sum.CreatedAt)},
		}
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
