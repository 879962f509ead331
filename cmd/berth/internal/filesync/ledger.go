package filesync

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/internal/atomicfile"
)

const (
	ledgerVersion = 1
	ledgerFile    = "ledger"
	blobsDir      = "blobs"
)

// A state sums up a file: a kind, then its SHA-256 or a link's target. A directory counts as absent.
type state string

const (
	absent state = ""
	// unknown is a file that cannot be read, or a device or the like.
	unknown state = "?"

	plain, executable, link = 'f', 'x', 'l'
)

func (s state) isFile() bool { return s != absent && (s[0] == plain || s[0] == executable) }

// detail returns the hash or the target.
func (s state) detail() string { return string(s[1:]) }

// An entry is what the checkout and the container last had in common at one path.
type entry struct {
	State state
	// Stamp, unless it is zero, is how the checkout's file looked while it had that state.
	Stamp stamp
	// Given is set for a path that was synced after the thread's first run. berthd takes that
	// for the agent's change, so its patches are wrong about it. The content is kept as a blob.
	Given bool
}

// A ledger is stored with gob, since paths need not be UTF-8.
type ledger struct {
	Version int
	Files   map[string]entry
	// Head is what was last sent of the repository, if the container was given one.
	Head       checkout.Head
	Repository bool
	// Marks has what the container's mark may read. With none, it has no mark.
	Marks []string
	// Sent is what a sync that was not seen to end may have left in the container.
	Sent map[string]state
	// Offered is what the latest patch makes of its paths.
	Offered map[string]state
}

func (s *Syncer) load() (*ledger, error) {
	path := filepath.Join(s.Dir, ledgerFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	l := &ledger{Files: map[string]entry{}, Sent: map[string]state{}}
	if err := gob.NewDecoder(bytes.NewReader(content)).Decode(l); err != nil || l.Version != ledgerVersion {
		return nil, fmt.Errorf("%s is damaged, or is from a newer berth", path)
	}
	return l, nil
}

// save also removes the blobs that are no longer needed.
func (s *Syncer) save(l *ledger) error {
	var content bytes.Buffer
	if err := errors.Join(gob.NewEncoder(&content).Encode(l), os.MkdirAll(filepath.Join(s.Dir, blobsDir), 0o700)); err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(s.Dir, ledgerFile), &content, 0o600); err != nil {
		return err
	}
	needed := map[string]bool{}
	for path, e := range l.Files {
		for _, version := range []state{e.State, l.Offered[path]} {
			if e.Given && version.isFile() {
				needed[version.detail()] = true
			}
		}
	}
	blobs, err := os.ReadDir(filepath.Join(s.Dir, blobsDir))
	for _, blob := range blobs {
		if !needed[blob.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(s.Dir, blobsDir, blob.Name())))
		}
	}
	return err
}

func (s *Syncer) blobPath(of state) string { return filepath.Join(s.Dir, blobsDir, of.detail()) }

// keep stores content, which must be that of the state.
func (s *Syncer) keep(name string, want state, content io.ReadCloser) error {
	defer content.Close()
	hash := sha256.New()
	if err := atomicfile.Write(s.blobPath(want)+".new", io.TeeReader(content, hash), 0o600); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != want.detail() {
		return fmt.Errorf("%s changed while it was being read; try again", name)
	}
	return os.Rename(s.blobPath(want)+".new", s.blobPath(want))
}

// CopyState gives a fork of a container the state of the original's, if that has any.
func CopyState(fromDir, toDir string) error {
	if _, err := os.Stat(fromDir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return os.CopyFS(toDir, os.DirFS(fromDir))
}

// isHash guards the names of blobs, which come from the container.
func isHash(text string) bool {
	return len(text) == 2*sha256.Size && strings.Trim(text, "0123456789abcdef") == ""
}
