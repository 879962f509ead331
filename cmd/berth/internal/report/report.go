// Package report tells the user what package threads has done and what checks have found, and turns
// their errors into exit codes.
package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/berth-run/berth/cmd/berth/internal/exit"
	"github.com/berth-run/berth/cmd/berth/internal/filesync"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/cmd/berth/internal/terminal"
	"github.com/berth-run/berth/cmd/berth/internal/threads"
)

// Notes writes to standard error. It is the threads.Observer of every command.
type Notes struct {
	// Quiet leaves out hints, progress and diffs, which only a person needs.
	Quiet bool
}

// Hint prints a line, unless n is quiet.
func (n Notes) Hint(format string, args ...any) {
	if !n.Quiet {
		terminal.Sayf(format, args...)
	}
}

// Waking implements threads.Observer.
func (n Notes) Waking(t *threads.Thread) { n.Hint("Waking thread %s.", t.QuotedID()) }

// Replacing implements threads.Observer.
func (Notes) Replacing(t *threads.Thread) {
	if len(t.Record.Messages) > 0 {
		terminal.Say("The thread's container is gone. A new one gets the project as it is now, and the conversation so far.")
	} else {
		terminal.Say("The thread's container is gone. A new one gets the project as it is now.")
	}
}

// Copying implements threads.Observer.
func (n Notes) Copying(totalBytes int64) filesync.Progress {
	if n.Quiet {
		return nil
	}
	return render.NewProgress(os.Stderr, "Copying", totalBytes)
}

// Unreadable implements threads.Observer.
func (Notes) Unreadable(err error) { terminal.Complain(err) }

// Provided says what a thread's container has been sent.
func (n Notes) Provided(t *threads.Thread, p threads.Provided) {
	files := render.Count(p.Sent.Files, "file")
	size := render.Size(p.Sent.Bytes)
	switch {
	case p.Sync == threads.Copied:
		n.Hint("Copied %s (%s) to %s in %s.", files, size, t.Container.Workdir, t.Container.Image)
	case p.Sync == threads.Updated && p.Sent.Files+p.Sent.Removed > 0:
		n.Hint("Synced %s (%s) to thread %s, and removed %d.", files, size, t.QuotedID(), p.Sent.Removed)
	case p.Sync == threads.CopiedAgain:
		terminal.Say("The container's workspace was empty, so the project has been copied again.")
	case p.Sync == threads.NeverSynced:
		terminal.Say("The checkout is not synced, since this container was not set up for that.")
	case p.Sync == threads.Postponed && p.Behind > 0:
		terminal.Sayf("An agent is at work in the container, so your changes to %s are not synced.", render.Count(p.Behind, "file"))
	}
}

// Stopped says what became of a thread's container.
func Stopped(t *threads.Thread, stopped threads.Stopped) {
	if stopped.Rescued != nil {
		Fetched(stopped.Rescued)
		saved(stopped.Rescued)
	}
	switch stopped.Ending {
	case threads.Removed:
		terminal.Sayf("Removed %s.", t.QuotedID())
	case threads.PutToSleep:
		terminal.Sayf("Thread %s is asleep.", t.QuotedID())
	case threads.GoneAlready:
		terminal.Sayf("Thread %s was gone already.", t.QuotedID())
	case threads.LeftAlone:
		terminal.Sayf("%v. That one is left alone.", t.ErrReplaced())
	}
}

// Fetched warns of changes that repeat what was applied before.
func Fetched(changes *threads.Changes) {
	if changes.Whole {
		terminal.Say("The container cannot tell what was applied before, so this is all of the thread's work.")
	}
}

// Deliver shows the changes, and settles them.
func (n Notes) Deliver(ctx context.Context, changes *threads.Changes, apply bool) error {
	if changes.Patch.Files > 0 && !n.Quiet {
		changes.Patch.Show(os.Stderr)
	}
	return Settle(ctx, changes, apply)
}

// Settle applies the changes, or says how to.
func Settle(ctx context.Context, changes *threads.Changes, apply bool) error {
	if !apply || changes.Patch.Files == 0 {
		saved(changes)
		return nil
	}
	applied, err := changes.Apply(ctx)
	if conflict, ok := errors.AsType[threads.ConflictError](err); ok {
		terminal.Sayf("Nothing was applied:\n%v\nThe changes are saved in %s", conflict, changes.Path)
		return exit.Conflict
	}
	if !applied {
		return err
	}
	terminal.Sayf("Applied to %s.", changes.Project.Top)
	if err != nil {
		return Failed(fmt.Errorf("the thread could not be saved: %w", err))
	}
	return nil
}

func saved(changes *threads.Changes) {
	if changes.Patch.Files > 0 {
		arguments := append(changes.Project.ApplyOptions(), "apply", changes.Path)
		terminal.Say("The changes are saved. Apply them with: git " + render.ShellWords(arguments))
	}
}

// Failed prints the error of a command that did get to work, and returns exit.Failed. For nil it returns nil.
func Failed(err error) error {
	if err == nil {
		return nil
	}
	terminal.Complain(err)
	return exit.Failed
}

// Leftovers prints the errors in err that name a container which may be left behind. It returns the
// other errors, or code if there are only leftovers.
func Leftovers(err error, code exit.Code) error {
	leftovers, rest := threads.SplitLeftovers(err)
	for _, leftover := range leftovers {
		terminal.Complain(leftover)
	}
	if rest == nil && len(leftovers) > 0 {
		return code
	}
	return rest
}

// Discard removes the containers that the command has made, and returns the command's outcome. A container
// that stays is named, and fails a command that had succeeded.
func Discard(interrupted context.Context, outcome error, made ...*threads.Thread) error {
	removal := Leftovers(threads.Discard(interrupted, made...), exit.Failed)
	return cmp.Or(outcome, removal)
}
