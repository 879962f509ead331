package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness/event"
)

// cancelPatience outlasts a Worker's own wait for berthd.
const cancelPatience = 45 * time.Second

func newView(asJSON bool, interrupt string) render.View {
	if asJSON {
		return render.NewJSON(os.Stdout)
	}
	return render.NewText(os.Stdout, os.Stderr, interrupt)
}

// A viewer shows a run that has started, and answers its questions.
type viewer struct {
	berthd *client.Client
	thread *records.Thread
	runID  string
	view   render.View
	user   *terminal
	// label tells the run from others on the screen.
	label string
	// onlooker is set if the run is not this command's. It is then never cancelled, and with no
	// terminal its questions are left to others.
	onlooker bool
	// past is the last event that is old already. A question up to there may have been answered.
	past int64

	final  event.Event
	answer strings.Builder
	// usedTools is set once the agent may have changed files.
	usedTools bool
}

// follow shows the run to its end, and records its answer in the thread. The run is cancelled when
// the user interrupts, or when nobody is left to read the output. Any error is an exitCode.
func (v *viewer) follow(interrupted context.Context) error {
	defer v.view.Close()
	unwanted, abandon := context.WithCancel(interrupted)
	defer abandon()
	ctx := unwanted
	if !v.onlooker {
		// Detached from signals: after a cancel, the run's last events are still to be shown.
		ctx = context.WithoutCancel(interrupted)
		var giveUp context.CancelCauseFunc
		ctx, giveUp = context.WithCancelCause(ctx)
		defer giveUp(nil)
		defer context.AfterFunc(unwanted, func() {
			asking, cancel := context.WithTimeout(ctx, cancelPatience)
			defer cancel()
			if _, err := v.berthd.Cancel(asking, v.runID); err != nil {
				giveUp(err)
			}
		})()
	}
	questions := &approver{user: v.user, berthd: v.berthd, runID: v.runID, label: v.label}
	var open []event.Event
	for e, err := range v.berthd.Events(ctx, v.runID, -1) {
		if err != nil {
			return v.lose(ctx, err)
		}
		v.final = e.Event
		collectAnswer(&v.answer, &v.final)
		v.usedTools = v.usedTools || e.Type == event.ToolCallStart
		if v.view.Show(e) != nil {
			abandon()
		}
		open = trackQuestions(open, &e.Event)
		if e.Seq >= v.past && (v.user != nil || !v.onlooker) {
			for _, question := range open {
				v.view.Aside(func() { questions.answer(unwanted, &question) })
			}
			open = nil
		}
	}
	v.view.Close()
	if err := v.thread.Hold(context.WithoutCancel(ctx), func() error { return v.thread.Answer(v.runID, v.answer.String()) }); err != nil {
		say("berth: the thread could not be saved: " + err.Error())
		return exitFailed
	}
	return nil
}

func (v *viewer) lose(ctx context.Context, err error) error {
	v.view.Close()
	word := render.ShellWord(v.thread.ID)
	switch {
	case ctx.Err() != nil && v.onlooker:
		say("Detached. The run goes on; berth cancel " + word + " ends it.")
		return exitCancelled
	case ctx.Err() != nil:
		say(v.label + "berth: the run could not be cancelled, and may be going on: " + context.Cause(ctx).Error())
	default:
		say(v.label + "berth: berthd stopped answering, so the run's outcome is not known: " + err.Error())
	}
	return exitFailed
}

// trackQuestions returns those that are unanswered after an event.
func trackQuestions(open []event.Event, e *event.Event) []event.Event {
	switch e.Name {
	case event.ApprovalRequested:
		question := *e
		question.Value = slices.Clone(e.Value)
		return append(open, question)
	case event.ApprovalResolved:
		id := gjson.GetBytes(e.Value, "approvalId").Str
		return slices.DeleteFunc(open, func(question event.Event) bool { return gjson.GetBytes(question.Value, "approvalId").Str == id })
	}
	return open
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

func (v *viewer) outcome() error {
	switch {
	case v.final.Status() == event.Completed:
		return nil
	case v.final.Status() == event.Aborted:
		return exitCancelled
	case v.final.Code == event.Timeout:
		return exitTimeout
	default:
		return exitFailed
	}
}
