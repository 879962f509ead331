// Package proc starts processes and ends them together with all they started.
package proc

import (
	"os"
	"os/exec"
	"syscall"
)

// A Spec describes a process to start.
type Spec struct {
	Path string
	Args []string // without the program's name
	Env  []string // the whole environment: nothing is inherited
	Dir  string
	User User
	// A nil file is /dev/null. Start closes the others, whether or not it succeeds.
	Stdin, Stdout, Stderr *os.File
}

// A Process is a started process. It leads a session and process group of its own.
type Process struct {
	handle *os.Process
	exited chan struct{}
	state  *os.ProcessState
}

// Start starts a member of the family.
func (f Family) Start(spec Spec) (*Process, error) {
	cmd := &exec.Cmd{
		Path:        spec.Path,
		Args:        append([]string{spec.Path}, spec.Args...),
		Env:         append([]string{}, spec.Env...),
		Dir:         spec.Dir,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Credential: spec.User.credential},
	}
	if spec.Stdin != nil {
		cmd.Stdin = spec.Stdin
		defer spec.Stdin.Close()
	}
	if spec.Stdout != nil {
		cmd.Stdout = spec.Stdout
		defer spec.Stdout.Close()
	}
	if spec.Stderr != nil {
		cmd.Stderr = spec.Stderr
		defer spec.Stderr.Close()
	}
	if err := startTagged(cmd, f); err != nil {
		return nil, err
	}
	p := &Process{handle: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the outcome is in ProcessState
		p.state = cmd.ProcessState
		close(p.exited)
	}()
	return p, nil
}

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitCode waits for the process and returns its status as a shell reports it:
// 128 plus the signal if one killed it.
func (p *Process) ExitCode() int {
	<-p.exited
	if status := p.state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.state.ExitCode()
}

// ExitStatus waits for the process and describes its end, as in "exit status 1"
// or "signal: killed".
func (p *Process) ExitStatus() string {
	<-p.exited
	return p.state.String()
}

// Kill sends SIGKILL to this process alone.
func (p *Process) Kill() { _ = p.handle.Kill() }

// Terminate sends SIGTERM to this process alone.
func (p *Process) Terminate() { _ = p.handle.Signal(syscall.SIGTERM) }
