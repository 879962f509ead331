// Package archive writes and extracts gzipped tar archives, with modes, times and links.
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
	"syscall"

	"github.com/klauspost/compress/gzip"
)

// A Writer writes an archive. Owners are left out, and so are sockets, pipes and devices.
type Writer struct {
	// OnFile, if set, is told the size of each file after it has been added.
	OnFile func(bytes int64)

	compressed *gzip.Writer
	tar        *tar.Writer
	buffer     []byte
}

// NewWriter favours speed, since archives travel over fast links.
func NewWriter(output io.Writer) *Writer {
	compressed, _ := gzip.NewWriterLevel(output, gzip.BestSpeed) // the level is valid
	return &Writer{compressed: compressed, tar: tar.NewWriter(compressed), buffer: make([]byte, 128<<10)}
}

// Add adds one file, link or directory under a name. One that has vanished is passed over.
func (w *Writer) Add(source, name string) error {
	info, err := os.Lstat(source)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(1e9)}
	switch {
	case info.Mode().IsRegular():
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		return w.addFile(source, header)
	case info.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
	case info.Mode().Type() == fs.ModeSymlink:
		if header.Linkname, err = os.Readlink(source); err != nil {
			return err
		}
		header.Typeflag = tar.TypeSymlink
	default:
		return nil
	}
	return w.tar.WriteHeader(header)
}

func (w *Writer) addFile(source string, header *tar.Header) error {
	file, err := os.OpenFile(source, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := w.tar.WriteHeader(header); err != nil {
		return err
	}
	n, err := io.CopyBuffer(w.tar, io.LimitReader(file, header.Size), w.buffer)
	if err == nil && n < header.Size {
		err = fmt.Errorf("%s shrank while it was being read", source)
	}
	if w.OnFile != nil {
		w.OnFile(n)
	}
	return err
}

// AddTree adds a file, or a directory and all below it, under a name. With the name "." a
// directory's entries are at the archive's top.
func (w *Writer) AddTree(source, name string) error {
	return filepath.WalkDir(source, func(found string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		below, _ := filepath.Rel(source, found) // found is below source
		return w.Add(found, path.Join(name, below))
	})
}

// AddContent adds a file that is not on disk.
func (w *Writer) AddContent(name string, mode fs.FileMode, content []byte) error {
	err := w.tar.WriteHeader(&tar.Header{Name: name, Mode: int64(mode), Size: int64(len(content))})
	if err == nil {
		_, err = w.tar.Write(content)
	}
	return err
}

// Close completes the archive.
func (w *Writer) Close() error { return errors.Join(w.tar.Close(), w.compressed.Close()) }
