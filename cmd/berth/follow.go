package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness/event"
)

// follow starts the run, shows it, records it in the thread, and returns its final event. The run
// is cancelled when the user interrupts, or when nobody is left to read the output. An error that
// is not an exitCode means that the run did not start.
func (r *localRun) follow(interrupted context.Context, berthd *client.Client) (*event.Event, error) {
	if err := cmp.Or(r.completeRequest(interrupted, berthd), interrupted.Err()); err != nil {
		return nil, err
	}
	view := render.NewJSON(os.Stdout)
	if !r.JSON {
		view = render.NewText(os.Stdout, os.Stderr)
	}
	defer view.Close()
	unwanted, abandon := context.WithCancel(interrupted)
	defer abandon()
	// Detached from signals: after a cancel, the run's last events are still to be shown.
	ctx := context.WithoutCancel(interrupted)
	questions := &approver{user: r.user, berthd: berthd, runID: r.request.RunID}
	var answer strings.Builder
	var last event.Event
	for e, err := range berthd.Run(ctx, r.request) {
		if _, refused := errors.AsType[*client.Error](err); refused && last.Type == "" {
			return nil, err
		} else if err != nil {
			view.Close()
			say("berth: berthd stopped answering, so the run's outcome is not known: " + err.Error())
			return nil, exitFailed
		}
		if last = e.Event; e.Type == event.RunStarted {
			defer context.AfterFunc(unwanted, func() { _, _ = berthd.Cancel(ctx, r.request.RunID) })()
		}
		collectAnswer(&answer, &last)
		r.usedTools = r.usedTools || e.Type == event.ToolCallStart
		if view.Show(e) != nil {
			abandon()
		}
		if e.Type == event.Custom && e.Name == event.ApprovalRequested {
			view.Aside(func() { questions.answer(unwanted, &last) })
		}
	}
	view.Close()
	if err := r.thread.Add(r.request, answer.String()); err != nil {
		say("berth: the thread could not be saved: " + err.Error())
		return nil, exitFailed
	}
	return &last, nil
}

// hint says something that only a person needs.
func (r *localRun) hint(text string) {
	if !r.JSON {
		say(text)
	}
}

func (r *localRun) threadWord() string { return render.ShellWord(r.thread.ID) }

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
