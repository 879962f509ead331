package harness

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/jsonl"
	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/internal/redact"
)

const (
	// maxUnreadMessages is how far an agent may fall behind on its input before it is killed.
	maxUnreadMessages = 256
	// exitPatience is how long an agent has to exit after its input or its output has closed.
	exitPatience = 3 * time.Second
	// unreadableExcerptBytes is how much of an unreadable line is shown.
	unreadableExcerptBytes = 2 << 10
)

// A session is one agent process and the conversation with it.
type session struct {
	thread      *thread
	config      *SessionConfig
	fingerprint [sha256.Size]byte
	process     *proc.Process
	stderr      *Tail

	input      chan []byte
	closeInput func()
	closing    chan struct{}
	// done is closed when the process has exited and all its output has been translated.
	done chan struct{}

	// idleTimer is set while the session waits for a run. It is guarded by Runner.mu.
	idleTimer *time.Timer

	// These are guarded by thread.mu.
	conversation Conversation
	turn         *Turn // nil between runs
	idle         *Turn
	lastOutput   time.Time
	truncated    bool // its output ended in the middle of a line
	// remembers is set once the session holds the thread's history.
	remembers bool
}

func newSession(t *thread, config *SessionConfig, fingerprint [sha256.Size]byte, redactor *redact.Redactor) *session {
	s := &session{
		thread: t, config: config, fingerprint: fingerprint, stderr: NewTail(redactor), remembers: config.ResumeID != "",
		input: make(chan []byte, maxUnreadMessages), closing: make(chan struct{}), done: make(chan struct{}),
	}
	s.closeInput = sync.OnceFunc(func() { close(s.closing) })
	return s
}

// start starts the process, and calls gone when it is over. Long lines are kept in spoolDir.
func (s *session) start(spec proc.Spec, spoolDir string, gone func()) error {
	stdinEnd, stdin, stdinErr := os.Pipe()
	stdout, stdoutEnd, stdoutErr := proc.NewOutput()
	stderr, stderrEnd, stderrErr := proc.NewOutput()
	spec.Stdin = stdinEnd
	spec.Stdout = stdoutEnd
	spec.Stderr = stderrEnd
	err := errors.Join(stdinErr, stdoutErr, stderrErr)
	if err == nil {
		s.process, err = s.thread.family.Start(spec)
	}
	if err != nil {
		for _, end := range []io.Closer{stdinEnd, stdin, stdout, stdoutEnd, stderr, stderrEnd} {
			_ = end.Close()
		}
		return err
	}
	var streams sync.WaitGroup
	streams.Go(func() { s.write(stdin) })
	streams.Go(func() { s.read(stdout, spoolDir) })
	streams.Go(func() { _, _ = io.CopyBuffer(s.stderr, stderr, make([]byte, 1<<10)) })
	go func() {
		<-s.process.Exited()
		s.closeInput()
		_ = stdin.Close() // frees a write that a child of the agent would block
		stdout.Finish()
		stderr.Finish()
		streams.Wait()
		_ = stdout.Close()
		_ = stderr.Close()
		gone()
		close(s.done)
	}()
	return nil
}

// send queues one line for the agent. The caller holds thread.mu.
func (s *session) send(message any) {
	line, err := json.Marshal(message, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		s.current().Abort(event.Failf(event.Internal, "a message for the agent could not be encoded: %v", err))
		return
	}
	select {
	case s.input <- append(line, '\n'):
	default:
		s.current().Abort(event.Failf(event.AgentStalled, "the agent stopped reading its input"))
	}
}

// write passes on the queued lines, and closes the agent's input after them.
func (s *session) write(stdin *os.File) {
	defer stdin.Close()
	for {
		var line []byte
		select {
		case line = <-s.input:
		case <-s.closing:
			if len(s.input) == 0 {
				return
			}
			line = <-s.input
		}
		if _, err := stdin.Write(line); err != nil {
			return // the agent's exit tells the run more than this error does
		}
	}
}

// read translates the agent's output. All that one read brings becomes one write to the
// journal: a lone delta goes out at once, and a flood is batched by itself.
func (s *session) read(stdout io.Reader, spoolDir string) {
	lines := jsonl.NewReader(stdout, spoolDir)
	for err := error(nil); err == nil; {
		err = lines.Fill()
		s.thread.mu.Lock()
		s.lastOutput = time.Now()
		for line := lines.Next(); line != nil; line = lines.Next() {
			s.translate(line)
		}
		if s.turn != nil {
			s.turn.Flush()
		}
		restless := s.idle != nil && s.idle.aborted
		s.thread.mu.Unlock()
		if restless {
			s.process.Kill()
		}
	}
	s.close()
}

func (s *session) current() *Turn {
	if s.turn != nil && !s.turn.over {
		return s.turn
	}
	if s.idle == nil {
		s.idle = idleTurn()
	}
	return s.idle
}

func (s *session) translate(line *jsonl.Line) {
	turn := s.current()
	turn.answered = true
	if line.Err == nil {
		s.conversation.Translate(turn, line)
		return
	}
	s.truncated = line.Truncated
	value := map[string]any{"bytes": line.Bytes, "reason": line.Err.Error()}
	// The text of a cut or long line could end inside a secret, where no redactor would know it.
	if !line.Truncated && line.Bytes <= unreadableExcerptBytes {
		value["text"] = strings.ToValidUTF8(line.Root.Raw, "\uFFFD")
	}
	turn.Custom(event.UnreadableLine, value)
}

// close lets the agent exit in good order, so that its session can be resumed. What it
// left running in the background is not touched.
func (s *session) close() {
	s.closeInput()
	select {
	case <-s.process.Exited():
	case <-time.After(exitPatience):
		s.process.Kill()
	}
}

// release gives back the session's token and placeholders.
func (c *SessionConfig) release() {
	if c.Bridge != nil {
		c.Bridge.Close()
	}
	if c.Broker != nil {
		c.Broker.Close()
	}
}
