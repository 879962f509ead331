package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/internal/idname"
)

// Errors of a Store.
var (
	ErrNotFound = errors.New("journal: no such run")
	ErrExists   = errors.New("journal: the run exists")
)

// Limits bound a Store.
type Limits struct {
	// RunBytes is the size at which a run is told to stop. It is soft: the events
	// that end the run are still written.
	RunBytes int64
	// KeptRuns and KeptBytes bound the finished runs. Past either, the oldest is
	// removed, but never the latest.
	KeptRuns  int
	KeptBytes int64
}

const (
	journalSuffix = ".ndjson"
	contentSuffix = ".content"
)

// A Store holds the journals in a directory, which no other process may use.
type Store struct {
	dir    string
	limits Limits

	mu        sync.Mutex
	entries   map[string]*entry // by file name
	finished  []*entry          // oldest first
	keptBytes int64
}

type entry struct {
	name     string
	load     func() (*Journal, error) // does its work once
	threadID func() string            // reads no more than the header, once
	bytes    int64
	modified time.Time
	kept     bool // it is in finished
}

// Open opens or makes a store. A journal is read, and repaired if need be, when
// it is first asked for, so start-up does not depend on their size.
func Open(dir string, limits Limits) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, limits: limits, entries: map[string]*entry{}}
	contentBytes := map[string]int64{}
	for _, file := range files { // sorted, so content comes before its journal
		if name, ok := strings.CutSuffix(file.Name(), contentSuffix); ok {
			contentBytes[name] = directoryBytes(s.contentDir(name))
		}
		name, ok := strings.CutSuffix(file.Name(), journalSuffix)
		if !ok {
			continue
		}
		info, err := file.Info()
		if err != nil {
			return nil, err
		}
		if info.Size() == 0 { // the crash came before the run was accepted
			s.remove(name)
			continue
		}
		e := &entry{name: name, bytes: info.Size() + contentBytes[name], modified: info.ModTime(), kept: true}
		e.load = sync.OnceValues(func() (*Journal, error) { return s.load(name) })
		e.threadID = sync.OnceValue(func() string { return s.threadOf(name) })
		s.entries[name] = e
		s.finished = append(s.finished, e)
		s.keptBytes += e.bytes
	}
	slices.SortFunc(s.finished, func(a, b *entry) int { return a.modified.Compare(b.modified) })
	s.trim()
	return s, nil
}

func directoryBytes(dir string) (total int64) {
	files, _ := os.ReadDir(dir) // what cannot be read is not counted
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name+journalSuffix) }

func (s *Store) contentDir(name string) string { return filepath.Join(s.dir, name+contentSuffix) }

// Create starts the journal of a new run, or returns ErrExists.
func (s *Store) Create(runID, threadID string) (*Journal, error) {
	h := header{Version: formatVersion, RunID: runID, ThreadID: threadID, StartedAt: time.Now().UnixMilli()}
	line, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	j := &Journal{store: s, name: idname.Of(runID)}
	j.begin(h, len(line)+1)
	s.mu.Lock()
	defer s.mu.Unlock()
	j.file, err = os.OpenFile(s.path(j.name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, ErrExists
	} else if err != nil {
		return nil, err
	}
	if _, err := j.file.Write(append(line, '\n')); err != nil {
		_ = j.file.Close()
		s.remove(j.name)
		return nil, err
	}
	s.entries[j.name] = &entry{name: j.name, load: func() (*Journal, error) { return j, nil }, threadID: func() string { return threadID }}
	return j, nil
}

// Get returns a run's journal, or ErrNotFound.
func (s *Store) Get(runID string) (*Journal, error) {
	s.mu.Lock()
	e := s.entries[idname.Of(runID)]
	s.mu.Unlock()
	if e == nil {
		return nil, ErrNotFound
	}
	return e.load()
}

// retire puts a journal that has just ended under retention.
func (s *Store) retire(j *Journal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[j.name]; e != nil && !e.kept {
		e.kept = true
		e.bytes = j.size + j.contentBytes
		s.finished = append(s.finished, e)
		s.keptBytes += e.bytes
		s.trim()
	}
}

func (s *Store) trim() {
	for len(s.finished) > 1 && (len(s.finished) > s.limits.KeptRuns || s.keptBytes > s.limits.KeptBytes) {
		oldest := s.finished[0]
		s.finished[0] = nil
		s.finished = s.finished[1:]
		s.drop(oldest)
	}
}

// RemoveThreads removes the finished runs of the chosen threads.
func (s *Store) RemoveThreads(chosen func(threadID string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = slices.DeleteFunc(s.finished, func(e *entry) bool {
		gone := chosen(e.threadID())
		if gone {
			s.drop(e)
		}
		return gone
	})
}

// drop forgets a run that its caller takes out of finished.
func (s *Store) drop(e *entry) {
	s.keptBytes -= e.bytes
	delete(s.entries, e.name)
	s.remove(e.name)
}

// remove deletes a run's files. What it cannot delete, the next Open finds again.
func (s *Store) remove(name string) {
	_ = os.RemoveAll(s.contentDir(name))
	_ = os.Remove(s.path(name))
}
