package filesync

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// racyAge is how old a change must be for a later one to be sure of another time.
const racyAge = 2 * time.Second

// A stamp changes whenever a file does.
type stamp struct {
	Size, Modified, Changed int64
	Inode                   uint64
}

// scan returns an entry for each of the checkout's files. It reads only those whose stamps are not known.
func (s *Syncer) scan(ctx context.Context, names []string, known map[string]entry) (map[string]entry, error) {
	workers := runtime.GOMAXPROCS(0)
	entries := make([]entry, len(names))
	errs := make([]error, workers)
	var reading sync.WaitGroup
	for worker := range workers {
		reading.Go(func() {
			buffer := make([]byte, 128<<10)
			for i := worker; i < len(names) && errs[worker] == nil; i += workers {
				var err error
				if entries[i], err = look(filepath.Join(s.Project.Top, names[i]), known[names[i]], buffer); isMissing(err) {
					entries[i] = entry{}
					err = nil
				}
				errs[worker] = cmp.Or(err, ctx.Err())
			}
		})
	}
	reading.Wait()
	found := make(map[string]entry, len(names))
	for i, e := range entries {
		if e.State != absent {
			found[names[i]] = e
		}
	}
	return found, cmp.Or(errs...)
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func look(path string, known entry, buffer []byte) (e entry, err error) {
	var status unix.Stat_t
	if err := unix.Lstat(path, &status); err != nil {
		return e, &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	e.Stamp = stamp{status.Size, status.Mtim.Nano(), status.Ctim.Nano(), status.Ino}
	if e.Stamp == known.Stamp {
		return entry{State: known.State, Stamp: known.Stamp}, nil
	} else if time.Since(time.Unix(0, e.Stamp.Changed)) < racyAge {
		e.Stamp = stamp{}
	}
	switch status.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		target, err := os.Readlink(path)
		e.State = state(link) + state(target)
		return e, err
	case unix.S_IFREG:
		file, err := os.Open(path)
		if err != nil {
			return e, err
		}
		defer file.Close()
		kind := plain
		hash := sha256.New()
		if status.Mode&0o100 != 0 {
			kind = executable
		}
		_, err = io.CopyBuffer(hash, struct{ io.Reader }{file}, buffer)
		e.State = state(kind) + state(hex.EncodeToString(hash.Sum(nil)))
		return e, err
	default:
		return entry{}, nil
	}
}
