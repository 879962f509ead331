package records

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// ErrBusy is the error of occupying a thread that another command has occupied.
var ErrBusy = errors.New("busy in another berth command")

// lockPause is how often a held lock is tried. A blocking flock could not be interrupted.
const lockPause = 10 * time.Millisecond

// Occupy keeps other commands from running or cleaning up the thread until leave is called.
// It does not wait, and it reads the record again.
func (t *Thread) Occupy() (leave func(), err error) {
	if leave, err = t.lock("occupied"); errors.Is(err, ErrBusy) {
		return nil, fmt.Errorf("thread %s is %w", t.ID, err)
	}
	return leave, err
}

// Hold waits until no other command holds the record, reads it again, and calls change, which
// may save it and may create, fill or remove the container.
func (t *Thread) Hold(ctx context.Context, change func() error) error {
	for {
		release, err := t.lock("held")
		if err == nil {
			defer release()
			return change()
		}
		if !errors.Is(err, ErrBusy) {
			return err
		}
		select {
		case <-time.After(lockPause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// lock takes a lock that ends with the process. Release removes the lock's file, and the thread's
// directory too if that is then empty.
func (t *Thread) lock(name string) (release func(), err error) {
	path := filepath.Join(t.Dir, name)
	for {
		if err := os.MkdirAll(t.Dir, 0o700); err != nil {
			return nil, err
		}
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
			_ = file.Close()
			if errors.Is(err, syscall.EWOULDBLOCK) {
				return nil, ErrBusy
			}
			return nil, fmt.Errorf("%s cannot be locked: %w", path, err)
		}
		locked, _ := file.Stat()
		if named, _ := os.Stat(path); !os.SameFile(locked, named) { // its last holder has removed it
			_ = file.Close()
			continue
		}
		release = func() {
			_ = os.Remove(path)
			_ = os.Remove(t.Dir)
			_ = file.Close()
		}
		if err := t.load(); err != nil {
			release()
			return nil, err
		}
		return release, nil
	}
}
