package harness

import (
	"crypto/sha256"
	"maps"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/proc"
)

// acquire returns a session that is configured exactly as the run asks: the thread's warm
// one if it is, and otherwise a new process. Agents cannot be relied on to forget a tool or
// a system prompt in any other way.
func (r *run) acquire() (s *session, warm bool, err error) {
	config := r.sessionConfig()
	hash := sha256.New()
	identity := []any{r.request.Harness, config, slices.Sorted(maps.Keys(r.secrets.keys)), r.secrets.aliases, inodeOf(r.workdir)}
	if err := json.MarshalWrite(hash, identity, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, false, err
	}
	fingerprint := [sha256.Size]byte(hash.Sum(nil))
	s, warm = r.runner.claim(r.thread)
	if warm && s.fingerprint == fingerprint {
		return s, true, nil
	} else if s != nil {
		s.close()
		<-s.done
	}
	s, err = r.launch(config, fingerprint)
	return s, false, err
}

func (r *run) launch(config *SessionConfig, fingerprint [sha256.Size]byte) (_ *session, err error) {
	info := r.adapter.Info()
	program, err := proc.LookPath(info.Program, config.Env["PATH"])
	if err != nil {
		return nil, event.Failf(event.AgentMissing, "%s is not installed: there is no %q on PATH (%s). Install it with `%s`",
			info.Name, info.Program, config.Env["PATH"], info.Install)
	}
	config.StateDir = filepath.Join(r.thread.dir, info.Name)
	if err := config.User.MakeDir(config.StateDir, 0o700); err != nil {
		return nil, err
	}
	if state := r.thread.state; state.Harness == info.Name {
		config.ResumeID = state.SessionID
	}
	r.connect(config)
	s := newSession(r.thread, config, fingerprint, r.redactor)
	r.runner.adopt(s)
	defer func() {
		if err != nil {
			r.runner.forget(s)
		}
	}()
	args, conversation, err := r.adapter.Launch(config, s.send)
	if err != nil {
		return nil, err
	}
	if err := r.installPlugins(program, config); err != nil {
		return nil, err
	}
	s.conversation = conversation
	s.turn = r.newTurn()
	spec := proc.Spec{Path: program, Args: args, Env: Environ(config.Env), Dir: config.Workdir, User: config.User}
	// The lock keeps the agent's first lines from overtaking Open.
	r.locked(func() {
		if err = s.start(spec, r.runner.state.runs, func() { r.runner.forget(s) }); err == nil {
			conversation.Open(s.turn)
		}
	})
	if err != nil {
		return nil, event.Failf(
			event.AgentMissing,
			"%s could not be started as user %s in %s: %v",
			info.Name,
			config.User.Name,
			config.Workdir,
			err,
		)
	}
	r.count("berth_sessions_started_total", "", 1)
	return s, nil
}

// connect gives a new session its ways to the host tools and to the model.
func (r *run) connect(config *SessionConfig) {
	if len(config.Tools) > 0 {
		config.Bridge = r.runner.bridge.Open(config.Tools)
	}
	if len(r.secrets.keys) == 0 {
		return
	}
	upstream, _ := r.vendor.Upstream(r.runner.config.Environment.own[r.vendor.BaseURLVariable]) // checked at start-up
	config.Broker = r.runner.broker.Open(r.vendor, upstream, slices.Collect(maps.Keys(r.secrets.keys)))
	maps.Copy(config.Env, config.Broker.Placeholders)
	config.Env[r.vendor.BaseURLVariable] = config.Broker.BaseURL
	for variable, key := range r.secrets.aliases {
		if placeholder, brokered := config.Broker.Placeholders[key]; brokered {
			config.Env[variable] = placeholder
		}
	}
}

// inodeOf tells a directory from one that has replaced it, in which a warm process is not.
func inodeOf(dir string) uint64 {
	var status syscall.Stat_t
	_ = syscall.Stat(dir, &status) // starting the process reports a missing one
	return status.Ino
}
