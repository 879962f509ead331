package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/term"

	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/render"
)

// A trial is the run in one fork.
type trial struct {
	*containerRun
	shown *viewer
	// taken is nil if its changes could not be fetched.
	taken  *changes
	result error
}

// inForks tries the prompt in copies of the thread, which stays as it is. With no thread, each is
// a new container with the project.
func (c *containerRun) inForks(interrupted, uninterrupted context.Context) error {
	name := c.thread.ID
	if c.Thread != "" {
		name = forkName(name)
	}
	sites, err := newForks(c.at.site, name, c.Fork)
	if err != nil {
		return err
	}
	leave, err := occupyAll(sites)
	defer leave()
	if err != nil {
		return err
	}
	trials := make([]*trial, len(sites))
	for i, s := range sites {
		trials[i] = &trial{containerRun: c.copyFor(s)}
	}
	if err := c.provideForks(interrupted, trials, sites); err != nil {
		return discardAll(interrupted, sites, err)
	}
	if err := launchAll(interrupted, uninterrupted, trials); err != nil {
		return discardAll(interrupted, sites, err)
	}
	if c.Detach {
		for _, t := range trials {
			t.announce()
		}
		return nil
	}
	c.followAll(interrupted, trials)
	return c.judge(interrupted, trials)
}

func (c *containerRun) copyFor(s *site) *containerRun {
	run, request, at := *c.agentRun, *c.request, *c.at
	request.RunID = uuid.NewString()
	request.ThreadID = s.thread.ID
	request.SystemPrompts = slices.Clone(request.SystemPrompts)
	request.SecretValues = maps.Clone(request.SecretValues)
	run.thread = s.thread
	run.request = &request
	at.site = s
	return &containerRun{agentRun: &run, at: &at}
}

func (c *containerRun) provideForks(ctx context.Context, trials []*trial, sites []*site) error {
	c.at.hint(fmt.Sprintf("Starting %d forks.", len(trials)))
	if c.Thread == "" {
		return firstOf(forEach(trials, func(_ int, t *trial) error {
			return t.thread.Hold(ctx, func() error { return t.prepare(ctx) })
		}))
	}
	return c.thread.Hold(ctx, func() error {
		if err := c.at.provide(ctx, false); err != nil {
			return err
		} else if err := cmp.Or(c.at.ready(true), c.catchUp(ctx)); err != nil {
			return err
		}
		for _, t := range trials {
			t.request.Messages = slices.Clone(c.request.Messages)
		}
		return c.at.forkInto(ctx, sites)
	})
}

func launchAll(interrupted, uninterrupted context.Context, trials []*trial) error {
	return firstOf(forEach(trials, func(_ int, t *trial) error {
		started := errors.New("another command has removed the fork " + t.thread.ID)
		held := t.at.change(interrupted, func(*records.Container) error {
			started = t.begin(interrupted, uninterrupted)
			return nil
		})
		return cmp.Or(held, started)
	}))
}

func (c *containerRun) followAll(interrupted context.Context, trials []*trial) {
	var views []render.View
	if c.JSON {
		var ids []string
		for _, t := range trials {
			ids = append(ids, t.thread.ID)
		}
		views = render.NewJSONLanes(os.Stdout, ids)
	} else {
		var done func()
		views, done = render.NewLanes(os.Stderr, len(trials))
		defer done()
	}
	_ = forEach(trials, func(i int, t *trial) error { // each keeps its own result
		t.shown = t.viewer(views[i])
		t.shown.label = render.Lane(i)
		t.taken, t.result = t.follow(interrupted, t.shown)
		return nil
	})
}

// judge shows the trials, and lets the user keep one. It succeeds if any has completed.
func (c *containerRun) judge(interrupted context.Context, trials []*trial) error {
	var attempts []render.Attempt
	result := trials[0].result
	for _, t := range trials {
		attempt := render.Attempt{ThreadID: t.thread.ID, Answer: t.shown.answer.String()}
		if t.shown.final.Final() {
			attempt.Status = t.shown.final.Status()
		}
		if t.taken != nil {
			attempt.Patch = t.taken.patch
		}
		attempts = append(attempts, attempt)
		if t.result == nil {
			result = nil
		}
	}
	if !c.JSON {
		render.Compare(os.Stdout, attempts)
	}
	chosen := c.choose(interrupted, trials)
	if chosen == nil {
		var words []string
		for _, t := range trials {
			words = append(words, t.at.word())
		}
		c.at.hint(
			"All are kept. Take one with: berth apply THREAD. Continue one with: berth run --thread THREAD PROMPT.\nEnd them with: berth stop " + strings.Join(
				words,
				" ",
			),
		)
		if interrupted.Err() != nil {
			return exitCancelled
		}
		return result
	}
	return c.adopt(interrupted, chosen, trials)
}

// choose returns nil if all are to be kept.
func (c *containerRun) choose(ctx context.Context, trials []*trial) *trial {
	// A command whose output is piped is not being watched, unless it was told to apply.
	if c.user == nil || !c.Apply && (c.JSON || !term.IsTerminal(int(os.Stdout.Fd()))) {
		return nil
	}
	for ctx.Err() == nil {
		answer := c.user.read(ctx, fmt.Sprintf("Keep which one, and remove the others? [1-%d, or Enter to keep all]", len(trials)))
		if answer == "" {
			break
		} else if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(trials) {
			return trials[n-1]
		}
	}
	return nil
}

// adopt keeps one fork, offers its changes, and removes the others. Their patches stay.
func (c *containerRun) adopt(interrupted context.Context, chosen *trial, trials []*trial) (result error) {
	result = chosen.result
	if chosen.taken != nil && chosen.taken.patch.Files > 0 {
		apply := c.Apply && result == nil || c.user.ask(interrupted, "Apply its changes to the checkout? [y/N]") == "y"
		result = cmp.Or(result, chosen.taken.settle(context.WithoutCancel(interrupted), apply))
	}
	var others []*site
	for _, t := range trials {
		if t != chosen && t.taken != nil {
			others = append(others, t.at.site)
		}
	}
	result = discardAll(interrupted, others, result)
	c.at.hint(fmt.Sprintf("Continue with: berth run --thread %s PROMPT. End it with: berth stop %[1]s", chosen.at.word()))
	return result
}
