package harness

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/jsonl"
	"github.com/berth-run/berth/internal/redact"
)

// Accept checks a request as Start does, and returns what a new session would be told.
func Accept(adapters []Adapter, workspaces Workspaces, request *Request) (prompt []Part, workdir string, err error) {
	r := &Runner{adapters: map[string]Adapter{}, config: Config{Environment: NewEnvironment(nil, nil, "")}}
	for _, adapter := range adapters {
		r.adapters[adapter.Info().Name] = adapter
	}
	run, err := r.planTurn(request)
	if err != nil {
		return nil, "", err
	}
	defer run.stop(nil)
	workdir, err = workspaces.Locate(request, "")
	return run.conversation.prompt(false, run.adapter.Info()), workdir, err
}

// A Replay plays an agent's output to its adapter, with no process.
type Replay struct {
	Adapter Adapter
	Config  *SessionConfig
	Secret  string
	// SteerAt and InterruptAt count the lines after which that happens, from 1.
	SteerAt, InterruptAt int
}

type memorySink struct {
	discard
	strings.Builder
}

func (m *memorySink) Append(lines []byte) error {
	_, err := m.Write(lines)
	return err
}

func (m *memorySink) End(lines []byte) { m.Write(lines) }

// Play returns the run's events, and the lines that were sent to the agent.
func (p Replay) Play(output io.Reader) (events string, sent []string, _ error) {
	var sink memorySink
	redactor := redact.New(p.Secret)
	r := &run{
		runner: &Runner{config: Config{Limits: Limits{Approval: time.Hour}}}, ctx: context.Background(),
		request: &Request{Harness: p.Adapter.Info().Name, Policy: p.Config.Policy}, workdir: p.Config.Workdir,
		thread: &thread{dir: "/dev/null"}, events: event.NewWriter(&sink, redactor, "run", "thread"),
	}
	r.events.Start()
	s := newSession(r.thread, p.Config, [32]byte{}, redactor)
	r.session, s.turn = s, r.newTurn()
	a := &attempt{run: r, turn: s.turn}
	var err error
	if _, s.conversation, err = p.Adapter.Launch(p.Config, s.send); err != nil {
		return "", nil, err
	}
	s.conversation.Open(a.turn)
	lines := jsonl.NewReader(output, p.Config.StateDir)
	for count := 0; err == nil; {
		err = lines.Fill()
		for line := lines.Next(); line != nil; line = lines.Next() {
			s.translate(line)
			if a.turn.ready && !a.prompted {
				a.prompt([]Part{{Type: "text", Text: "hello"}})
			}
			count++
			if count == p.SteerAt {
				_, _ = r.receive("hint", []Part{{Type: "text", Text: "a hint"}}) // the first message is always taken
			}
			if count == p.InterruptAt && a.prompted && !a.turn.over {
				s.conversation.Interrupt()
				r.withdrawQuestions()
			}
			for len(s.input) > 0 {
				sent = append(sent, string(<-s.input))
			}
		}
	}
	r.withdrawQuestions()
	ending := event.Ending{Failure: a.turn.failure, Usage: a.turn.usage}
	if broken := a.broken(); broken != nil {
		ending.Failure = broken
	} else if !a.turn.over {
		ending.Failure = event.Failf(event.AgentExited, "there was no result")
	}
	r.events.End(ending)
	return sink.String(), sent, nil
}
