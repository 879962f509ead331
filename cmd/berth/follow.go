package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
)

// follow starts the run, shows it to its end and records it in the thread. The run is
// cancelled when the user interrupts, or when nobody is left to read the output.
func (c *runCommand) follow(interrupted context.Context, berthd *client.Client, thread *records.Thread, request *harness.Request) error {
	view := render.NewJSON(os.Stdout)
	if !c.JSON {
		view = render.NewText(os.Stdout, os.Stderr)
	}
	defer view.Close()
	unwanted, abandon := context.WithCancel(interrupted)
	defer abandon()
	// Detached from signals: after a cancel, the run's last events are still to be shown.
	ctx := context.WithoutCancel(interrupted)
	var answer strings.Builder
	var last event.Event
	for e, err := range berthd.Run(ctx, request) {
		if _, refused := errors.AsType[*client.Error](err); refused && last.Type == "" {
			return err
		} else if err != nil {
			view.Close()
			say("berth: the run's outcome is not known: " + err.Error())
			return exitFailed
		}
		if last = e.Event; e.Type == event.RunStarted {
			defer context.AfterFunc(unwanted, func() { _, _ = berthd.Cancel(ctx, request.RunID) })()
		}
		collectAnswer(&answer, &e.Event)
		if view.Show(e) != nil {
			abandon()
		}
	}
	view.Close()
	if err := thread.Add(request, answer.String()); err != nil {
		say("berth: the thread could not be saved: " + err.Error())
		return exitFailed
	}
	if !c.JSON {
		say(fmt.Sprintf("Continue with: berth run --host --thread %s PROMPT", render.ShellWord(thread.ID)))
	}
	return outcome(&last)
}

func collectAnswer(answer *strings.Builder, e *event.Event) {
	switch {
	case e.SubagentRunID != "" || answer.Len() > records.MaxHistoryBytes:
	case e.Type == event.TextMessageContent:
		answer.WriteString(e.Delta)
	case e.Type == event.TextMessageEnd:
		answer.WriteString("\n")
	}
}

func outcome(final *event.Event) error {
	switch {
	case final.Status() == event.Completed:
		return nil
	case final.Status() == event.Aborted:
		return exitCancelled
	case final.Code == event.Timeout:
		return exitTimeout
	default:
		return exitFailed
	}
}
