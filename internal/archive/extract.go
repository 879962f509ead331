package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ErrInvalid marks an archive that is corrupt, cut short or unsafe.
var ErrInvalid = errors.New("the archive cannot be used")

const (
	// MaxEntries bounds an archive.
	MaxEntries = 2_000_000
	// maxReserveBytes is the most room that is kept free, so that journals can still be written.
	maxReserveBytes = 64 << 20
)

// Room returns how many bytes may be written to dir's disk.
func Room(dir string) (int64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	block := uint64(disk.Bsize)
	return max(0, int64(disk.Bavail*block)-min(maxReserveBytes, int64(disk.Blocks*block/20))), nil
}

// NoRoom is the error for something that does not fit.
func NoRoom(needed, room int64) error {
	return fmt.Errorf("%d bytes are needed, and the disk has room for %d: %w", needed, room, syscall.ENOSPC)
}

type extraction struct {
	root *os.Root
	// parent is the directory of the latest entry, since the next is likely to share it.
	parent     *os.Root
	parentFile *os.File
	parentName string
	room, used int64
	buffer     []byte
	// dirs get their modes and times last: they may be read-only, and filling one changes its time.
	dirs []dirEntry
}

type dirEntry struct {
	name     string
	mode     fs.FileMode
	modified int64
}

// extract fills an empty directory. Nothing is written outside it, whatever links the archive has.
func (r *Reader) extract(top, dir string) (err error) {
	e := &extraction{buffer: make([]byte, 128<<10)}
	if e.room, err = Room(dir); err != nil {
		return err
	}
	if e.root, err = os.OpenRoot(dir); err != nil {
		return err
	}
	defer e.root.Close()
	defer e.leave()
	for {
		header, err := r.nextBelow(top)
		if err != nil {
			return err
		}
		if header == nil {
			return e.finishDirs()
		}
		if err := e.add(header, r.entries); err != nil {
			return classify(err)
		}
	}
}

// classify blames the archive for all but the disk's own errors.
func classify(err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if ok && slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS}, errno) {
		return err
	}
	return fmt.Errorf("%w: %s", ErrInvalid, err.Error())
}

func (e *extraction) leave() {
	if e.parent != nil {
		_ = e.parent.Close()
		_ = e.parentFile.Close()
		e.parent = nil
	}
}

func (e *extraction) enter(dir string) (err error) {
	if e.parent != nil && e.parentName == dir {
		return nil
	}
	e.leave()
	if dir != "." {
		if err := e.root.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	e.parentName = dir
	if e.parent, err = e.root.OpenRoot(dir); err == nil {
		e.parentFile, err = e.parent.Open(".")
	}
	return err
}

func (e *extraction) add(header *tar.Header, content io.Reader) error {
	const blockBytes = 4 << 10
	name := path.Clean(header.Name)
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	if !filepath.IsLocal(name) {
		return fmt.Errorf("the entry %.200q is outside the target", header.Name)
	}
	if header.Size > e.room-e.used-blockBytes {
		return NoRoom(e.used+blockBytes+min(header.Size, 1<<60), e.room)
	}
	e.used += header.Size + blockBytes/2
	if err := e.enter(path.Dir(name)); err != nil {
		return err
	}
	base := path.Base(name)
	mode := fs.FileMode(header.Mode).Perm()
	if header.Typeflag == tar.TypeDir {
		e.dirs = append(e.dirs, dirEntry{name, mode, header.ModTime.UnixNano()})
		return e.parent.MkdirAll(base, 0o700)
	}
	err := e.create(header, base, content)
	if errors.Is(err, fs.ErrExist) && e.parent.Remove(base) == nil { // a later entry replaces an earlier one
		err = e.create(header, base, content)
	}
	return err
}

func (e *extraction) create(header *tar.Header, base string, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeSymlink:
		return e.parent.Symlink(header.Linkname, base)
	case tar.TypeLink:
		return e.root.Link(header.Linkname, path.Clean(header.Name))
	case tar.TypeReg, tar.TypeGNUSparse:
		return e.createFile(header, base, content)
	default:
		return fmt.Errorf("the entry %.200q is a device or a pipe", header.Name)
	}
}

// createFile makes half the system calls that os.Root would. Base is one element, and neither
// call follows a link.
func (e *extraction) createFile(header *tar.Header, base string, content io.Reader) error {
	dir := int(e.parentFile.Fd())
	fd, err := unix.Openat(dir, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return &fs.PathError{Op: "create", Path: header.Name, Err: err}
	}
	file := os.NewFile(uintptr(fd), header.Name)
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, e.buffer)
	if err = errors.Join(err, file.Chmod(fs.FileMode(header.Mode).Perm()), file.Close()); err != nil {
		return err
	}
	modified := unix.NsecToTimespec(header.ModTime.UnixNano())
	return unix.UtimesNanoAt(dir, base, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

func (e *extraction) finishDirs() error {
	slices.SortStableFunc(e.dirs, func(a, b dirEntry) int { return strings.Compare(b.name, a.name) }) // children first
	for _, dir := range e.dirs {
		if dir.name == "." {
			continue
		}
		modified := time.Unix(0, dir.modified)
		if err := errors.Join(e.root.Chtimes(dir.name, modified, modified), e.root.Chmod(dir.name, dir.mode)); err != nil {
			return classify(err)
		}
	}
	return nil
}
