package journal

import (
	"bytes"
	"io"
	"os"
	"sort"

	"github.com/berth-run/berth/harness/event"
)

// A Reader follows a journal from a cursor. It can finish a journal that
// retention has removed meanwhile.
type Reader struct {
	journal *Journal
	file    *os.File
	offset  int64
	skip    int64 // lines to pass over before the cursor
	more    chan struct{}
}

// Follow returns a Reader of the events after lastSeq; -1 gives all.
func (j *Journal) Follow(lastSeq int64) (*Reader, error) {
	file, err := os.Open(j.store.path(j.name))
	if err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	after := sort.Search(len(j.checkpoints), func(i int) bool { return j.checkpoints[i].seq-1 > lastSeq })
	from := j.checkpoints[max(after-1, 0)]
	reader := &Reader{journal: j, file: file, offset: from.offset, skip: lastSeq - (from.seq - 1), more: make(chan struct{}, 1)}
	if j.readers == nil {
		j.readers = map[*Reader]struct{}{}
	}
	j.readers[reader] = struct{}{}
	return reader, nil
}

// Next fills buffer and returns the part that holds the next bytes, which need not
// end a line. It never waits: no bytes and no error mean that the reader has
// caught up, at the end of a line. After the final event it returns io.EOF.
func (r *Reader) Next(buffer []byte) ([]byte, error) {
	for {
		chunk, err := r.read(buffer)
		if len(chunk) == 0 {
			return nil, err
		}
		r.offset += int64(len(chunk))
		for r.skip > 0 && len(chunk) > 0 {
			var found bool
			_, chunk, found = bytes.Cut(chunk, newline)
			if found {
				r.skip--
			}
		}
		if len(chunk) > 0 {
			return chunk, nil
		}
	}
}

func (r *Reader) read(buffer []byte) ([]byte, error) {
	j := r.journal
	j.mu.Lock()
	size, unwritten, running := j.size, j.unwritten, j.record.Status == event.Running
	j.mu.Unlock()
	switch {
	case r.offset < size:
		buffer = buffer[:min(int64(len(buffer)), size-r.offset)]
		if n, err := r.file.ReadAt(buffer, r.offset); n < len(buffer) {
			if err == io.EOF {
				err = io.ErrUnexpectedEOF
			}
			return nil, err
		}
		return buffer, nil
	case r.offset-size < int64(len(unwritten)):
		return buffer[:copy(buffer, unwritten[r.offset-size:])], nil
	case running:
		return nil, nil
	default:
		return nil, io.EOF
	}
}

// More receives when there may be more to read.
func (r *Reader) More() <-chan struct{} { return r.more }

func (r *Reader) wake() {
	select {
	case r.more <- struct{}{}:
	default:
	}
}

// Close stops following.
func (r *Reader) Close() error {
	r.journal.mu.Lock()
	delete(r.journal.readers, r)
	r.journal.mu.Unlock()
	return r.file.Close()
}
