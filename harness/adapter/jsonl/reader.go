// Package jsonl reads lines of JSON of any length in bounded memory, and escapes the text
// of those that are written.
//
// A short line is parsed where it lies in the read buffer. A long one goes to an
// unlinked file, and what is parsed is its outline: the same JSON without its
// long strings. Line.Text, Line.String and Line.Raw give the true content of a
// value either way.
package jsonl

import (
	"bytes"
	"io"
	"unsafe"
)

const (
	firstBufferBytes = 16 << 10
	// maxBufferBytes is the length from which a line is kept on disk.
	maxBufferBytes = 256 << 10
	// MaxLineBytes is the length past which a line is reported as unreadable.
	MaxLineBytes = 1 << 30
)

// A Reader splits a stream into lines. Reading and handing out lines are
// separate steps, so that a caller can treat all that one read brought as a batch.
type Reader struct {
	source   io.Reader
	spoolDir string

	buffer  []byte
	start   int // buffer[start:] has not been handed out
	scanned int // buffer[start:scanned] holds no newline
	ended   bool
	long    *longLine // the line in progress, if it outgrew the buffer
	line    Line
}

// NewReader reads from source and keeps long lines in spoolDir.
func NewReader(source io.Reader, spoolDir string) *Reader {
	return &Reader{source: source, spoolDir: spoolDir, buffer: make([]byte, 0, firstBufferBytes)}
}

// Fill reads once. Call Next until it returns nil before calling Fill again,
// also after an error: a last line may have no newline.
func (r *Reader) Fill() error {
	rest := r.buffer[r.start:]
	switch {
	case r.long != nil || len(rest) == maxBufferBytes:
		if r.long == nil {
			r.long = newLongLine(r.spoolDir)
		}
		r.long.add(rest)
		r.buffer = r.buffer[:0]
	case len(r.buffer) == cap(r.buffer) && cap(r.buffer) < maxBufferBytes:
		r.buffer = append(make([]byte, 0, 2*cap(r.buffer)), rest...)
	default:
		r.buffer = append(r.buffer[:0], rest...)
	}
	r.start = 0
	r.scanned = len(r.buffer)
	n, err := r.source.Read(r.buffer[len(r.buffer):cap(r.buffer)])
	r.buffer = r.buffer[:len(r.buffer)+n]
	r.ended = err != nil
	return err
}

// Next returns the next line that is not blank, or nil if Fill is needed. The
// Line and every string taken from it are valid only until the next call: clone
// what you keep.
func (r *Reader) Next() *Line {
	for {
		r.line.release()
		text, terminated, ok := r.cut()
		if !ok {
			return nil
		}
		if r.long != nil {
			r.long.add(text)
			r.line = r.long.finish()
			r.long = nil
		} else if trimmed := bytes.TrimSpace(text); len(trimmed) > 0 {
			r.line = parse(trimmed)
			r.line.Bytes = int64(len(text))
		} else {
			continue
		}
		r.line.Truncated = !terminated && r.line.Err != nil
		return &r.line
	}
}

func (r *Reader) cut() (text []byte, terminated, ok bool) {
	if i := bytes.IndexByte(r.buffer[r.scanned:], '\n'); i >= 0 {
		text = r.buffer[r.start : r.scanned+i]
		r.scanned += i + 1
		r.start = r.scanned
		return text, true, true
	}
	r.scanned = len(r.buffer)
	if r.ended && (r.start < len(r.buffer) || r.long != nil) {
		text = r.buffer[r.start:]
		r.start = len(r.buffer)
		return text, false, true
	}
	return nil, false, false
}

// view returns b as a string without copying it.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
