package harness

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/journal"
	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/toolexec"
)

// Limits bound a Runner. None may be zero.
type Limits struct {
	// Runs is how many may be in progress at once. More are refused.
	Runs int
	// Sessions is how many agent processes may live. Past it, idle ones are closed.
	Sessions int
	// SessionIdle is how long a process waits for its thread's next run.
	SessionIdle time.Duration
	// Stall is how long an agent may be silent, with no tool at work, before its run fails.
	Stall time.Duration
	// Approval is how long a question waits for its answer, unless the request says.
	Approval time.Duration
	Journal  journal.Limits
}

// Config is what a Runner is made of.
type Config struct {
	Adapters   []Adapter
	Workspaces Workspaces
	// StateDir holds journals and threads. One Runner at a time may use it.
	StateDir    string
	User        proc.User
	Environment *Environment
	Limits      Limits
	// Supersede lets a new run cancel a run of the same thread that nobody is reading.
	Supersede bool
	Log       zerolog.Logger
}

// A Runner runs agents.
type Runner struct {
	config   Config
	adapters map[string]Adapter
	state    *stateDir
	journals *journal.Store
	bridge   *toolexec.Bridge
	broker   *broker.Broker
	// ownSecrets are berthd's, and are redacted from every run.
	ownSecrets []string
	versions   sync.Map // of programs
	metrics    *metrics.Set

	mu      sync.Mutex
	threads map[string]*thread
	runs    map[string]*run // until their final event is written
	running int             // threads with a run
	parked  []*session      // longest idle first
	// moving has a channel, closed at the end, for each thread that is being exported, imported, adopted or deleted.
	moving   map[string]chan struct{}
	stopping bool
}

// NewRunner takes over the state directory, and ends what a crashed Runner left running.
func NewRunner(config Config) (*Runner, error) {
	r := &Runner{
		config:   config,
		metrics:  metrics.NewSet(),
		adapters: map[string]Adapter{},
		threads:  map[string]*thread{},
		runs:     map[string]*run{},
		moving:   map[string]chan struct{}{},
	}
	for _, adapter := range config.Adapters {
		r.adapters[adapter.Info().Name] = adapter
	}
	for _, vendor := range broker.Vendors {
		if _, err := vendor.Upstream(config.Environment.own[vendor.BaseURLVariable]); err != nil {
			return nil, err
		}
	}
	var err error
	if r.state, err = openStateDir(config.StateDir, config.User); err != nil {
		return nil, err
	}
	if config.User.Home == "" {
		r.config.User.Home = filepath.Join(config.StateDir, "home")
		if err := config.User.MakeDir(r.config.User.Home, 0o700); err != nil {
			return nil, err
		}
	}
	if r.journals, err = journal.Open(r.state.runs, config.Limits.Journal); err != nil {
		return nil, err
	}
	if r.bridge, err = toolexec.NewBridge(config.Log); err != nil {
		return nil, err
	}
	r.ownSecrets = config.Environment.secrets()
	r.broker, err = broker.New(config.Log)
	return r, err
}

// AgentUser returns who agents run as.
func (r *Runner) AgentUser() proc.User { return r.config.User }

// NewFamily returns a family for other processes, which Shutdown ends too.
func (r *Runner) NewFamily() proc.Family { return r.state.owner.Family(uuid.NewString()) }

// HasThreads reports whether any run has been started with this state directory.
func (r *Runner) HasThreads() bool { return r.state.hasThreads.Load() }

// Journal returns a run's journal, or journal.ErrNotFound.
func (r *Runner) Journal(runID string) (*journal.Journal, error) { return r.journals.Get(runID) }

// Start starts a run and returns its journal, which already holds RUN_STARTED. A known
// run id starts nothing and returns that run's. An error that is the caller's is a Refusal.
func (r *Runner) Start(request *Request) (*journal.Journal, error) {
	if err := checkID("runId", request.RunID); err != nil {
		return nil, err
	}
	if known, err := r.journals.Get(request.RunID); !errors.Is(err, journal.ErrNotFound) {
		return known, err
	}
	run, err := r.planTurn(request)
	if err != nil {
		return nil, err
	}
	if r.config.Supersede {
		r.cancelAbandoned(request.ThreadID)
	}
	if err := r.admit(run); errors.Is(err, journal.ErrExists) {
		return r.journals.Get(request.RunID)
	} else if err != nil {
		return nil, err
	}
	run.begin()
	return run.journal, nil
}

// Warm prepares a thread's workspace and session for a run like the request, which needs no
// run id, messages or tool-exec fields. It returns the record of that work once it has ended. A
// run that arrives meanwhile waits for it.
func (r *Runner) Warm(request *Request) (event.Record, error) {
	request.RunID = "warm-" + uuid.NewString()
	run, err := r.plan(request)
	if err != nil {
		return event.Record{}, err
	}
	run.warming = true
	run.conversation.system = systemPrompt(request)
	if err := r.admit(run); err != nil {
		return event.Record{}, err
	}
	run.begin()
	<-run.done
	return run.journal.Record(), nil
}

// active returns a run that is in progress.
func (r *Runner) active(runID string) (*run, error) {
	r.mu.Lock()
	run := r.runs[runID]
	r.mu.Unlock()
	if run != nil {
		return run, nil
	}
	_, err := r.journals.Get(runID)
	return nil, cmp.Or(err, errRunEnded)
}

// plan checks a request and works out what its run needs.
func (r *Runner) plan(request *Request) (*run, error) {
	adapter := r.adapters[request.Harness]
	if adapter == nil {
		return nil, Refuse(
			UnknownHarness,
			"harness: %.80q is not one of %s",
			request.Harness,
			strings.Join(slices.Sorted(maps.Keys(r.adapters)), ", "),
		)
	}
	if err := request.validate(); err != nil {
		return nil, err
	}
	vendor := adapter.Vendor(request.Model)
	if err := cmp.Or(request.checkVendorVariables(vendor), request.checkSupport(adapter.Info()), adapter.Check(request)); err != nil {
		return nil, err
	}
	run := &run{
		runner: r, request: request, adapter: adapter, vendor: vendor,
		secrets: resolveSecrets(request, vendor, r.config.Environment), done: make(chan struct{}),
		log: r.config.Log.With().Str("runId", request.RunID).Str("threadId", request.ThreadID).Logger(),
	}
	if id := traceID(request.Traceparent); id != "" {
		run.log = run.log.With().Str("traceId", id).Logger()
	}
	run.ctx, run.stop = context.WithCancelCause(context.Background())
	return run, nil
}

// planTurn is plan for a run that has a prompt.
func (r *Runner) planTurn(request *Request) (*run, error) {
	run, err := r.plan(request)
	if err == nil {
		run.conversation, err = readConversation(request, run.adapter.Info())
	}
	return run, cmp.Or(err, request.validateTarget())
}

// admit gives the run its thread and its journal, or changes nothing.
func (r *Runner) admit(run *run) (err error) {
	request := run.request
	r.lockWhenSettled(request.ThreadID)
	defer r.mu.Unlock()
	t := r.threads[request.ThreadID]
	switch {
	case r.runs[request.RunID] != nil:
		return journal.ErrExists
	case r.stopping:
		return Refuse(ShuttingDown, "berthd is shutting down")
	case t != nil && t.run != nil && !t.run.warming:
		return t.run.busy()
	case r.running >= r.config.Limits.Runs:
		return Refuse(TooManyRuns, "%d runs are in progress, which is the limit (BERTH_MAX_RUNS); try again when one has ended", r.running)
	case t == nil:
		if t, err = r.state.loadThread(request.ThreadID); err != nil {
			return err
		}
		if err := t.checkNotMoved(); err != nil {
			return err
		}
	}
	var current string
	run.predecessor = t.run
	if t.run != nil {
		current = t.run.workdir
	} else {
		current = t.state.Workdir // only a run changes it
	}
	if run.workdir, err = r.config.Workspaces.Locate(request, current); err != nil {
		return err
	}
	if run.journal, err = r.journals.Create(request.RunID, request.ThreadID); err != nil {
		return err
	}
	run.thread = t
	t.run = run
	run.open(slices.Concat(r.ownSecrets, run.secrets.values(request), t.rememberSecrets(run.secrets.declared)))
	r.threads[t.id] = t
	r.runs[request.RunID] = run
	r.running++
	r.state.hasThreads.Store(true)
	r.evictLocked()
	return nil
}

func (r *Runner) cancelAbandoned(threadID string) {
	r.mu.Lock()
	var busy *run
	if t := r.threads[threadID]; t != nil {
		busy = t.run
	}
	r.mu.Unlock()
	if busy != nil && busy.journal.Readers() == 0 {
		busy.stop(errCancelled)
		<-busy.done
	}
}

// Cancel stops a run, if it is in progress, and returns once its processes are gone and
// its final event is written.
func (r *Runner) Cancel(runID string) {
	if run, err := r.active(runID); err == nil {
		run.stop(errCancelled)
		<-run.done
	}
}

// Shutdown fails the runs in progress, ends every process that the Runner started, and
// refuses new runs. Journals can still be read.
func (r *Runner) Shutdown() error {
	r.mu.Lock()
	r.stopping = true
	runs := slices.Collect(maps.Values(r.runs))
	var closing sync.WaitGroup
	for _, s := range slices.Clone(r.parked) {
		r.unparkLocked(s)
		closing.Go(s.close)
	}
	r.mu.Unlock()
	for _, run := range runs {
		run.stop(event.Failf(event.Shutdown, "berthd was told to shut down during this run"))
	}
	for _, run := range runs {
		<-run.done
	}
	closing.Wait()
	r.state.owner.End(termGrace)
	return errors.Join(r.bridge.Close(), r.broker.Close(), r.state.close())
}
