package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ErrConflict marks a merge that would put a file where a directory is, or the reverse.
var ErrConflict = errors.New("a file and a directory have the same name")

// A Mode says what becomes of a target's own files.
type Mode int

// Replace removes those that the archive lacks, and Merge keeps them.
const (
	Replace Mode = iota
	Merge
)

// Install extracts an archive into the directory target, which it makes if need be. The whole
// archive is extracted and checked first, elsewhere, so that a bad one changes nothing.
func Install(input io.Reader, target string, mode Mode) error {
	r, err := NewReader(input)
	if err != nil {
		return err
	}
	return r.InstallLast(".", target, mode)
}

// Install does the same for the archive's directory top, whose entries must come next.
func (r *Reader) Install(top, target string, mode Mode) error {
	return install(target, mode, func(staging string) error { return r.extract(top, staging) })
}

// InstallLast is Install for the directory with which the archive must end.
func (r *Reader) InstallLast(top, target string, mode Mode) error {
	return install(target, mode, func(staging string) error {
		if err := r.extract(top, staging); err != nil {
			return err
		}
		return r.end()
	})
}

func install(target string, mode Mode, fill func(staging string) error) (err error) {
	if _, absent := os.Lstat(target); absent != nil {
		if err := os.MkdirAll(target, 0o755); err != nil {
			return err
		}
		defer func() {
			if err != nil {
				_ = os.Remove(target)
			}
		}()
	} else if target, err = filepath.EvalSymlinks(target); err != nil {
		return err
	}
	staging, beside, err := stage(target)
	if err != nil {
		return err
	}
	defer func() { _ = RemoveAll(staging) }() // by then it holds what is not wanted
	if err := fill(staging); err != nil {
		return err
	}
	if mode == Merge {
		if err := checkMerge(staging, target); err != nil {
			return err
		}
	} else if beside && exchange(staging, target) == nil {
		return nil
	}
	// A mount point, or a directory in an image's lower layer, cannot be swapped.
	return moveInto(staging, target, mode, staging)
}

// stage makes a directory on the target's own mount: beside it if that is possible, else inside.
func stage(target string) (dir string, beside bool, err error) {
	info, err := os.Stat(target)
	if err != nil {
		return "", false, err
	}
	if dir, err = os.MkdirTemp(target, ".berth-"); err != nil {
		return "", false, err
	}
	if err := os.Chmod(dir, info.Mode()&(fs.ModePerm|fs.ModeSetgid|fs.ModeSticky)); err != nil {
		return "", false, errors.Join(err, os.Remove(dir))
	}
	if outside := filepath.Join(filepath.Dir(target), filepath.Base(dir)); outside != dir && os.Rename(dir, outside) == nil {
		return outside, true, nil
	}
	return dir, false, nil
}

func checkMerge(from, to string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		destination := filepath.Join(to, entry.Name())
		existing, absent := os.Lstat(destination)
		switch {
		case absent != nil:
		case existing.IsDir() != entry.IsDir():
			return fmt.Errorf("%s: %w", destination, ErrConflict)
		case entry.IsDir():
			err = errors.Join(err, checkMerge(filepath.Join(from, entry.Name()), destination))
		}
	}
	return err
}

func moveInto(from, to string, mode Mode, staging string) error {
	_ = os.Chmod(from, 0o700) // it may be read-only, and is about to be emptied
	incoming, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, entry := range incoming {
		wanted[entry.Name()] = true
		source := filepath.Join(from, entry.Name())
		destination := filepath.Join(to, entry.Name())
		existing, absent := os.Lstat(destination)
		switch {
		case absent == nil && existing.IsDir() && entry.IsDir():
			err = moveBelow(source, destination, existing.Mode(), mode, staging)
		case absent == nil && existing.IsDir() != entry.IsDir():
			err = errors.Join(RemoveAll(destination), move(source, destination))
		default:
			err = move(source, destination)
		}
		if err != nil {
			return err
		}
	}
	if mode == Merge {
		return nil
	}
	present, err := os.ReadDir(to)
	for _, entry := range present {
		if path := filepath.Join(to, entry.Name()); !wanted[entry.Name()] && path != staging {
			err = errors.Join(err, RemoveAll(path))
		}
	}
	return err
}

// moveBelow is moveInto for a directory that may be closed. A merge leaves its permissions as they were.
func moveBelow(from, to string, permissions fs.FileMode, mode Mode, staging string) error {
	if permissions&0o700 != 0o700 {
		_ = os.Chmod(to, permissions|0o700) // if it is another user's, the move says so
	}
	if incoming, err := os.Lstat(from); err == nil && mode == Replace {
		permissions = incoming.Mode()
	}
	defer func() { _ = os.Chmod(to, permissions) }()
	return moveInto(from, to, mode, staging)
}

// move renames, which for a directory needs leave to write it.
func move(source, destination string) error {
	info, err := os.Lstat(source)
	if err != nil || !info.IsDir() || info.Mode()&0o200 != 0 {
		return os.Rename(source, destination)
	}
	return errors.Join(os.Chmod(source, 0o700), os.Rename(source, destination), os.Chmod(destination, info.Mode()))
}

// RemoveAll is os.RemoveAll that also removes read-only directories, such as those of Go's module cache.
func RemoveAll(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, syscall.EACCES) {
		return err
	}
	_ = filepath.WalkDir(path, func(found string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(found, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
