package proc

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// An Output is the reading end of a process's stdout or stderr. It can end when
// the process does, although a background child still holds the other end.
type Output struct {
	pipe   *os.File
	finish sync.Once
	rest   io.Reader // what was in the pipe when Finish was called
}

// NewOutput returns an Output and the file to put in a Spec.
func NewOutput() (*Output, *os.File, error) {
	reading, writing, err := os.Pipe()
	return &Output{pipe: reading}, writing, err
}

// Finish makes Read return io.EOF after the bytes written so far. Called once
// the process has exited, it loses none of that process's output.
func (o *Output) Finish() { o.finish.Do(func() { _ = o.pipe.SetReadDeadline(time.Unix(1, 0)) }) }

// Read implements io.Reader.
func (o *Output) Read(p []byte) (int, error) {
	if o.rest == nil {
		n, err := o.pipe.Read(p)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		waiting, err := o.waiting()
		if err != nil {
			return 0, err
		}
		o.rest = io.LimitReader(o.pipe, int64(waiting))
	}
	return o.rest.Read(p)
}

func (o *Output) waiting() (count int, err error) {
	raw, err := o.pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(fd uintptr) { count, err = unix.IoctlGetInt(int(fd), bytesWaiting) })
	return count, errors.Join(err, controlErr, o.pipe.SetReadDeadline(time.Time{}))
}

// Abandon discards what background children go on to write, so that they do not die of
// SIGPIPE, and releases the pipe when the last has closed it.
func (o *Output) Abandon() {
	o.Finish() // so that a later call cannot stop the discarding
	go func() {
		_ = o.pipe.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, struct{ io.Reader }{o.pipe})
		_ = o.pipe.Close()
	}()
}

// Close releases the pipe.
func (o *Output) Close() error { return o.pipe.Close() }
