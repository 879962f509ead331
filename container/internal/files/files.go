// Package files reads and writes the container's files for the orchestrator. Callers choose
// whose rights apply with proc.User.Do.
package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/internal/archive"
	"github.com/berth-run/berth/internal/atomicfile"
)

// pageEntries bounds one page of a listing.
const pageEntries = 10_000

// ErrNotFile marks a download of something that is not a regular file.
var ErrNotFile = errors.New("it is not a regular file")

// CheckRoom refuses a write of so many bytes under path, whose directories need not exist yet.
func CheckRoom(path string, bytes int64) error {
	room, err := archive.Room(path)
	if err != nil && path != "/" {
		return CheckRoom(filepath.Dir(path), bytes)
	}
	if err == nil && bytes > room {
		return archive.NoRoom(bytes, room)
	}
	return err
}

// Upload replaces a file once all of content has arrived. A mode of zero keeps the old file's.
func Upload(path string, content io.Reader, mode fs.FileMode) error {
	old, err := os.Lstat(path)
	if err == nil && old.IsDir() {
		return &fs.PathError{Op: "write", Path: path, Err: syscall.EISDIR}
	}
	if mode == 0 && err == nil && old.Mode().IsRegular() {
		mode = old.Mode().Perm()
	} else if mode == 0 {
		mode = 0o644
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, content, mode)
}

// Open opens a regular file. It does not wait on a pipe.
func Open(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, ErrNotFile), file.Close())
	}
	return file, nil
}

// List returns the entries of a directory whose names sort after a name.
func List(dir, after string) (*wire.Listing, error) {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name <= after })
	slices.Sort(names)
	listing := &wire.Listing{Path: dir}
	if len(names) > pageEntries {
		names = names[:pageEntries]
		listing.Next = names[pageEntries-1]
	}
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			listing.Entries = append(listing.Entries, describe(dir, info))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return listing, nil
}

func describe(dir string, info fs.FileInfo) wire.Entry {
	entry := wire.Entry{
		Name:       info.Name(),
		Type:       "other",
		Size:       info.Size(),
		Mode:       fmt.Sprintf("%04o", info.Mode().Perm()),
		ModifiedAt: info.ModTime().UTC(),
	}
	switch info.Mode().Type() {
	case 0:
		entry.Type = "file"
	case fs.ModeDir:
		entry.Type = "directory"
	case fs.ModeSymlink:
		entry.Type = "symlink"
		entry.Target, _ = os.Readlink(filepath.Join(dir, info.Name())) // it may just have been replaced
	}
	return entry
}
