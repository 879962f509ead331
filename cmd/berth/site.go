package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/place"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness/event"
)

// removalPatience bounds a clean-up, which an interrupt does not end.
const removalPatience = 2 * time.Minute

// A site is a thread at a place: our record of it, and its container there.
type site struct {
	place  place.Place
	thread *records.Thread
	// box is nil until it has been looked for, and if there is none.
	box *place.Box
	// fresh is set if this command has made the container.
	fresh bool
	// quiet leaves out what only a person needs.
	quiet bool
}

func openSite(where place.Place, threadID, dir string) (*site, error) {
	thread, err := records.Open(threadID, dir)
	return &site{place: where, thread: thread}, err
}

func (s *site) word() string { return render.ShellWord(s.thread.ID) }

func (s *site) hint(text string) {
	if !s.quiet {
		say(text)
	}
}

// survey returns the sites of a place, newest first. Docker is asked, and so a site there with no
// box has lost it. A Worker has no list, and its sites are those of our records.
func survey(ctx context.Context, where place.Place) ([]*site, error) {
	threads, unreadable := records.WithContainers()
	if unreadable != nil {
		say("berth: " + unreadable.Error())
	}
	var sites []*site
	if engine, isDocker := where.(*place.Docker); isDocker {
		boxes, err := engine.List(ctx)
		if err != nil {
			return nil, err
		}
		for _, box := range boxes {
			if box.ThreadID == "" {
				continue
			}
			if s, err := openSite(where, box.ThreadID, ""); err == nil { // if not, that has been said
				s.box, sites = box, append(sites, s)
			}
		}
	}
	for _, thread := range threads {
		if thread.Container.Place == where.Address() &&
			!slices.ContainsFunc(sites, func(s *site) bool { return s.thread.ID == thread.ID }) {
			sites = append(sites, &site{place: where, thread: thread})
		}
	}
	return sites, nil
}

// record returns what is known of a surveyed container, even if we have no record of it.
func (s *site) record() records.Container {
	if recorded := s.thread.Container; recorded != nil && (s.box == nil || s.box.Claim == recorded.Claim) {
		return *recorded
	}
	return records.Container{Project: s.box.Project, Workdir: s.box.Workdir, Image: s.box.Image, CreatedAt: s.box.CreatedAt, Ready: true}
}

func (s *site) onDocker() bool {
	_, isDocker := s.place.(*place.Docker)
	return isDocker
}

var errNoContainer = errors.New("this project has no container; berth warmup and berth run --keep leave one")

// chooseSite returns a thread's site, or with no thread the current project's only one.
func chooseSite(ctx context.Context, where place.Place, threadID string) (*site, error) {
	if threadID != "" {
		return openSite(where, threadID, "")
	}
	here, _ := os.Getwd() // git reports a directory that is gone
	project, err := checkout.Find(ctx, here)
	if err != nil {
		return nil, err
	}
	sites, err := survey(ctx, where)
	sites = slices.DeleteFunc(sites, func(s *site) bool {
		r := s.record()
		return r.Project != project.Top || !r.Ready || r.Disposable || r.Guest || r.SnapshotOf != "" || s.onDocker() && s.box == nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(sites) == 0:
		return nil, errNoContainer
	case len(sites) > 1:
		return nil, fmt.Errorf("this project has %d containers; name a thread, which berth list shows", len(sites))
	}
	return sites[0], nil
}

// look finds the container. It reports whether our record is of one that is gone.
func (s *site) look(ctx context.Context) (stale bool, err error) {
	recorded := s.thread.Container
	if recorded != nil && recorded.Place != s.place.Address() {
		return false, fmt.Errorf(
			"thread %s has its container at %s, not at %s: set or unset %s to match, or drop the record with berth stop --forget %s",
			s.thread.ID,
			recorded.Place,
			s.place.Address(),
			urlVariable,
			s.word(),
		)
	}
	if s.box, err = s.place.Find(ctx, s.thread.ID); err != nil {
		return false, err
	}
	return recorded != nil && (s.box == nil || s.box.Claim != recorded.Claim), nil
}

// locate is look for a thread that is held. It drops a stale record.
func (s *site) locate(ctx context.Context) (stale bool, err error) {
	stale, err = s.look(ctx)
	if stale {
		err = s.thread.DropContainer()
	}
	return stale, err
}

func (s *site) missing() error {
	return fmt.Errorf("thread %s has no container; berth list shows those that do", s.thread.ID)
}

func (s *site) replaced() error {
	return fmt.Errorf("the container that thread %s had is gone, and someone else has used its id since", s.thread.ID)
}

// require is look for a command that needs the container.
func (s *site) require(ctx context.Context) error {
	switch stale, err := s.look(ctx); {
	case err != nil:
		return err
	case s.box == nil:
		return s.missing()
	case stale:
		return fmt.Errorf("%w; berth cleanup drops the record", s.replaced())
	}
	return nil
}

func (s *site) refuseSnapshot() error {
	if recorded := s.thread.Container; recorded != nil && recorded.SnapshotOf != "" {
		return fmt.Errorf("%s is a snapshot, which never changes; work in a copy from berth snapshot fork", s.thread.ID)
	}
	return nil
}

func (s *site) wake(ctx context.Context) error {
	if err := s.refuseSnapshot(); err != nil {
		return err
	}
	if s.box.State == place.Asleep && !s.onDocker() {
		s.hint("Waking thread " + s.word() + ".")
	}
	return s.place.Wake(ctx, s.box)
}

// inSite runs a command's work on a container that exists, and that may be asleep.
func inSite(threadID string, work func(context.Context, *site) error) error {
	return connected(func(ctx context.Context, where place.Place) error {
		s, err := chooseSite(ctx, where, threadID)
		if err == nil {
			err = s.require(ctx)
		}
		if err != nil {
			return err
		}
		return work(ctx, s)
	})
}

// latestRun returns nil if the thread has had none, or if that cannot be known while it sleeps.
func (s *site) latestRun(ctx context.Context) (*event.Record, error) {
	if len(s.box.Runs) > 0 {
		return &s.box.Runs[0], nil
	}
	if s.record().LastRunID == "" || s.box.Client == nil {
		return nil, nil
	}
	run, err := s.box.Client.Record(ctx, s.record().LastRunID)
	if client.Declined(err) { // it never arrived
		return nil, nil
	}
	return &run, err
}

// peekRun is latestRun for a container that is not to be woken.
func (s *site) peekRun(ctx context.Context) (*event.Record, error) {
	if s.box.State == place.Running { // this only connects to it
		if err := s.place.Wake(ctx, s.box); err != nil {
			return nil, err
		}
	}
	return s.latestRun(ctx)
}

func (s *site) busy() error {
	return fmt.Errorf("thread %s has a run in progress; berth attach %s follows it, and berth cancel %[2]s ends it", s.thread.ID, s.word())
}

// acquire records a container of a thread that is held, and only then asks for it. If the answer
// is lost, the record stays, so that the container can still be found.
func (s *site) acquire(ctx context.Context, record records.Container, start func() (*place.Box, error)) error {
	record.Place = s.place.Address()
	record.CreatedAt = time.Now()
	record.State = place.Starting
	record.Ready = false
	record.Disposable = true
	s.thread.Container = &record
	if err := s.thread.Save(); err != nil {
		return err
	}
	box, err := start()
	if err == nil {
		s.box = box
		s.fresh = true
		record.State = box.State
		record.Image = box.Image
		return s.thread.Save()
	} else if place.LeftNothing(err) {
		return errors.Join(err, s.thread.DropContainer())
	}
	if (ctx.Err() != nil || client.HasCode(err, "container_start_failed")) && s.abandon(ctx) {
		return err
	}
	// Said here, since an interrupted command says no error.
	say(
		fmt.Sprintf(
			"berth: %v\nThe lease %s may exist at %s. Its record is kept: end it with berth stop %s, or berth cleanup.",
			err,
			s.thread.ID,
			s.place.Address(),
			s.word(),
		),
	)
	if ctx.Err() != nil {
		return exitCancelled
	}
	return exitUsage
}

// abandon removes a container whose start was not seen through, and reports whether it did.
func (s *site) abandon(interrupted context.Context) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(interrupted), 10*time.Second)
	defer cancel()
	stale, err := s.look(ctx) // not finding it proves nothing: the request may still be on its way
	return !stale && err == nil && s.remove(ctx) == nil
}

// remove destroys the container of a thread that is held, and then drops its record.
func (s *site) remove(ctx context.Context) error {
	if err := s.place.Remove(ctx, s.box); err != nil {
		return fmt.Errorf(
			"the container of thread %s could not be removed, and its record is kept; try berth stop %s: %w",
			s.thread.ID,
			s.word(),
			err,
		)
	}
	s.box = nil
	return s.thread.DropContainer()
}

// change updates the container's record, unless another command has ended the container meanwhile.
func (s *site) change(ctx context.Context, update func(*records.Container) error) error {
	return s.thread.Hold(ctx, func() error {
		if recorded := s.thread.Container; recorded != nil && s.box != nil && recorded.Claim == s.box.Claim {
			return update(recorded)
		}
		return nil
	})
}

// holdUnlessBusy holds the thread for work, or does nothing if another command keeps it for long.
func (s *site) holdUnlessBusy(ctx context.Context, work func() error) error {
	waiting, cancel := context.WithTimeoutCause(ctx, time.Second, records.ErrBusy)
	defer cancel()
	if err := s.thread.Hold(waiting, work); !errors.Is(err, records.ErrBusy) {
		return err
	}
	return nil
}

// discard removes the container at the end of a command. A failure fails a command that had
// succeeded, and otherwise is only said.
func (s *site) discard(interrupted context.Context, outcome error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(interrupted), removalPatience)
	defer cancel()
	err := s.change(ctx, func(record *records.Container) error {
		record.Disposable = true // for berth cleanup, if this fails
		return errors.Join(s.thread.Save(), s.remove(ctx))
	})
	if err != nil {
		say("berth: " + err.Error())
		return cmp.Or[error](outcome, exitFailed)
	}
	return outcome
}
