package harness

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/berth-run/berth/internal/idname"
	"github.com/berth-run/berth/internal/proc"
)

// A stateDir is a locked state directory. The agent's user can pass through it to its own
// directories, but can list nothing and read no journal.
type stateDir struct {
	runs, threads string
	owner         proc.Owner
	hasThreads    atomic.Bool
	// lock holds the owner while a Runner lives, and is emptied by a clean shutdown.
	lock *os.File
}

func openStateDir(dir string, user proc.User) (*stateDir, error) {
	s := &stateDir{runs: filepath.Join(dir, "runs"), threads: filepath.Join(dir, "threads"), owner: proc.NewOwner()}
	if err := os.MkdirAll(s.threads, 0o711); err != nil {
		return nil, err
	}
	threads, _ := os.ReadDir(s.threads) // it has just been made or found
	s.hasThreads.Store(len(threads) > 0)
	info, err := os.Stat(dir)
	if err == nil && user.IsOther() {
		err = os.Chmod(dir, info.Mode()|0o011)
	}
	if err != nil {
		return nil, err
	}
	if s.lock, err = os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if err := s.takeOver(); err != nil {
		_ = s.lock.Close()
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return s, nil
}

func (s *stateDir) takeOver() error {
	if err := syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return errors.New("another berthd is using the state directory")
	} else if err != nil {
		return err
	}
	previous, err := io.ReadAll(s.lock)
	if err != nil {
		return err
	}
	// The owner in a copy of the directory may be alive, so the lock names its own inode.
	inode := inodeOf(s.lock.Name())
	crashed := proc.Owner(0)
	lockedInode := inode
	_, _ = fmt.Sscanf(string(previous), "%d %d", &crashed, &lockedInode)
	if crashed != 0 && lockedInode == inode {
		crashed.End(0)
	}
	_, err = s.lock.WriteAt(fmt.Appendf(nil, "%010d %020d", s.owner, inode), 0)
	return err
}

// threadDir returns a thread's directory. Agents' files hold its path, so a thread keeps the one
// that it began in, and each later id is a link to that.
func (s *stateDir) threadDir(id string) string {
	name := idname.Of(id)
	if first, err := os.Readlink(filepath.Join(s.threads, name)); err == nil {
		name = first
	}
	return filepath.Join(s.threads, name)
}

// link makes id lead to a thread's directory.
func (s *stateDir) link(id, dir string) error {
	if s.threadDir(id) == dir {
		return nil
	}
	link := filepath.Join(s.threads, idname.Of(id))
	// A run that failed before its workspace was ready may have left something there.
	return cmp.Or(os.RemoveAll(link), os.Symlink(filepath.Base(dir), link))
}

// linksTo returns the names of the links to a thread's directory.
func (s *stateDir) linksTo(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(s.threads)
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		if first, _ := os.Readlink(filepath.Join(s.threads, entry.Name())); first == filepath.Base(dir) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (s *stateDir) close() error { return errors.Join(s.lock.Truncate(0), s.lock.Close()) }
