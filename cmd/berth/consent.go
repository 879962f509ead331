package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/proc"
)

// confirm says what --host means, and asks before a berth.yaml that came with the project runs
// anything on this machine. It asks again whenever that part of the file changes.
func (r *agentRun) confirm() error {
	if r.Host {
		say(fmt.Sprintf("No container: the agent runs on this machine as %s, in %s.", proc.CurrentUser().Name, r.thread.Workdir))
	}
	if r.Yes {
		return nil
	}
	if r.Host && r.user == nil {
		return errors.New(
			"--host asks before the agent acts, and there is no terminal to ask on: add --yes to let it loose on this machine",
		)
	}
	grants := r.settings.Grants(r.Host)
	question := r.settings.Path + "\n" + strings.Join(grants, "\n")
	if len(grants) == 0 || r.Config != "" || records.Trusted(question) {
		return nil
	}
	if r.user == nil {
		return fmt.Errorf("%s\nThere is no terminal to ask on: add --yes to trust it", question)
	}
	if answer := r.user.ask(context.Background(), question+"\nTrust it? [y/N]"); answer != "y" {
		return errors.New("nothing was run")
	}
	return records.Trust(question)
}

// An approver answers a run's questions.
type approver struct {
	user   *terminal
	berthd *client.Client
	runID  string
	label  string // tells this run from others on the screen
	all    bool   // the user has agreed to the rest of the run
}

func (a *approver) answer(ctx context.Context, e *event.Event) {
	var question event.ApprovalRequest
	if json.Unmarshal(e.Value, &question) != nil {
		return // unanswered, it is denied
	}
	answer := harness.Answer{Approved: a.all}
	if a.user == nil {
		answer.Reason = "there is no terminal to ask on"
	} else if !a.all {
		// The run's clock may not be ours.
		ctx, cancel := context.WithTimeout(ctx, time.Duration(question.ExpiresAt-e.Timestamp)*time.Millisecond)
		defer cancel()
		reply := a.user.ask(ctx, a.label+"? "+question.Title+"\n  Allow? [y]es, [N]o, [a]ll for this run")
		a.all = reply == "a"
		answer.Approved = a.all || reply == "y"
		if !answer.Approved {
			answer.Reason = "the user said no"
		}
	}
	_ = a.berthd.Approve(ctx, a.runID, question.ApprovalID, answer) // the events say how the question ended
}
