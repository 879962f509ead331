package workspace

import (
	"context"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/berth-run/berth/harness/emit"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/thread"
	"github.com/berth-run/berth/internal/idname"
	"github.com/berth-run/berth/internal/utf8x"
)

const (
	// maxFileEvents bounds a run's sandbox.file events. The rest are counted, and are in the diff.
	maxFileEvents = 1000
	// settleDelay lets a burst of quick tools share one snapshot.
	settleDelay = 25 * time.Millisecond
	// lookInterval is how often a long command's changes are looked for.
	lookInterval = 2 * time.Second
	// restFactor is how many times longer than a snapshot took the tracker rests after it.
	restFactor = 4
	// pruneBytes is how much a run's snapshots take in before those that were overtaken are removed.
	// Otherwise a log or a database would be kept once for each look.
	pruneBytes = 16 << 20
)

// A tracker implements thread.Changes by comparing snapshots. Unlike a file watcher, that
// follows git's ignore rules, has no kernel limits, and costs nothing until a tool is used.
type tracker struct {
	job     *thread.Job
	shadow  *shadow
	history *history

	ready, finishing, watched chan struct{}
	nudges                    chan struct{}
	nudged                    atomic.Bool
	stop                      context.CancelFunc

	// These belong to watch, and to Finish after it.
	seen   string // the snapshot up to which files have been reported
	files  int
	stored int64 // bytes of the files taken in since the last pruning
	broken error // why there is no baseline
}

// track starts to follow a workspace. A first snapshot overlaps with the start of the agent.
func track(ctx context.Context, job *thread.Job, own []string) (*tracker, error) {
	h, err := loadHistory(job.StateDir)
	if err != nil {
		return nil, err
	}
	t := &tracker{
		job: job, shadow: newShadow(job, own), history: h,
		ready: make(chan struct{}), finishing: make(chan struct{}), watched: make(chan struct{}), nudges: make(chan struct{}, 1),
	}
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	t.stop = stop
	go func() {
		defer close(t.watched)
		t.seen, t.broken = t.begin(ctx)
		close(t.ready)
		if t.broken == nil {
			t.watch(watching)
		}
	}()
	return t, nil
}

func (t *tracker) begin(ctx context.Context) (string, error) {
	if t.history.latest != "" {
		if len(t.shadow.own) > 0 { // they may be new, and must be ignored before the agent commits
			return t.history.latest, t.shadow.open(ctx, false)
		}
		return t.history.latest, nil
	}
	tree, err := t.shadow.first(ctx)
	if err != nil {
		return "", err
	}
	return tree, t.history.add(baselineName, tree)
}

// Ready implements thread.Changes.
func (t *tracker) Ready() { <-t.ready }

// Nudge implements thread.Changes.
func (t *tracker) Nudge() {
	t.nudged.Store(true)
	select {
	case t.nudges <- struct{}{}:
	default:
	}
}

func (t *tracker) watch(ctx context.Context) {
	var due <-chan time.Time
	for rest := time.Duration(0); ; due = time.After(lookInterval) {
		select {
		case <-t.nudges:
		case <-due:
		case <-t.finishing:
			return
		}
		select {
		case <-time.After(settleDelay + rest):
		case <-t.finishing:
			return
		}
		began := time.Now()
		_ = t.look(ctx) // Finish looks again, and reports a failure that lasts
		rest = restFactor * time.Since(began)
	}
}

// look takes a snapshot and reports the files that differ from the last.
func (t *tracker) look(ctx context.Context) error {
	tree, err := t.shadow.snapshot(ctx)
	if err != nil {
		return err
	}
	var status string
	err = t.shadow.diff(ctx, &fields{each: func(field string) {
		if status == "" {
			status = field
			return
		}
		t.report(status, field)
		status = ""
	}}, t.seen, tree, "-z", "--name-status")
	if err != nil {
		return err
	}
	t.seen = tree
	if t.stored >= pruneBytes {
		t.stored = 0
		_ = t.shadow.prune(ctx, slices.AppendSeq([]string{tree}, maps.Values(t.history.trees))) // it only saves room
	}
	return nil
}

func (t *tracker) report(status, path string) {
	path = filepath.Join(t.job.Dir, path)
	if info, err := os.Lstat(path); err == nil {
		t.stored += info.Size()
	}
	t.files++
	if t.files > maxFileEvents {
		return
	}
	kind := map[string]string{"A": "create", "D": "delete", "M": "change", "T": "change"}[status]
	t.emit(event.FileEvent{Type: kind, Path: path, Timestamp: time.Now().UnixMilli()})
}

func (t *tracker) emit(value event.Value) {
	t.job.Emit(func(w *emit.Writer) { w.Custom(value) })
}

// Finish implements thread.Changes.
func (t *tracker) Finish(ctx context.Context) {
	defer t.stop()
	defer context.AfterFunc(ctx, t.stop)()
	close(t.finishing)
	<-t.watched
	if err := t.finish(ctx); err != nil && t.nudged.Load() {
		t.emit(event.DiffFailure{Reason: err.Error()})
	}
}

func (t *tracker) finish(ctx context.Context) error {
	if t.broken != nil {
		return t.broken
	}
	runID, baseline, before := t.job.Request.RunID, t.history.trees[baselineName], t.history.latest
	if !t.nudged.Load() {
		return t.history.add(idname.Of(runID), before)
	}
	if err := t.shadow.catchUp(ctx); err != nil {
		return err
	}
	if err := t.look(ctx); err != nil {
		return err
	}
	if err := t.history.add(idname.Of(runID), t.seen); err != nil {
		return err
	}
	if t.files > maxFileEvents {
		t.emit(event.FileCount{Count: t.files - maxFileEvents})
	}
	if t.seen == baseline && before == baseline {
		return nil
	}
	// The event leaves out binary content, in which no secret could be redacted.
	var err error
	diff := func(yield func(string) bool) {
		text := &textPieces{yield: yield}
		err = t.shadow.diff(ctx, text, baseline, t.seen, "--patch")
		yield(string(text.joiner.Rest()))
	}
	t.job.Emit(func(w *emit.Writer) { w.FileChanged(diff, "/runs/"+url.PathEscape(runID)+"/patch") })
	return err
}

// textPieces yields what is written to it, in pieces that end between characters.
type textPieces struct {
	yield  func(string) bool
	joiner utf8x.Joiner
}

func (t *textPieces) Write(p []byte) (int, error) {
	if !t.yield(string(t.joiner.Push(p))) {
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}
