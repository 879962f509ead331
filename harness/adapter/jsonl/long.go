package jsonl

import (
	"bytes"
	"fmt"
	"os"
)

const (
	// maxKeptStringBytes is the longest string that stays in an outline.
	maxKeptStringBytes = 4 << 10
	// maxOutlineBytes bounds the memory of a line that is long for its many values.
	maxOutlineBytes = 16 << 20
	// elided stands in an outline for a long string.
	elided = "(too long to show)"
)

// A shift says that outline positions after at lie by more bytes into the line.
type shift struct {
	at int
	by int64
}

// A longLine collects a line on disk and builds its outline on the way.
type longLine struct {
	file    *os.File
	size    int64
	err     error
	outline []byte
	shifts  []shift

	inString    bool
	stringStart int // in outline
	stringBytes int64
	escaped     bool // the previous chunk ended in an unpaired backslash
}

func newLongLine(dir string) *longLine {
	file, err := os.CreateTemp(dir, ".line-*")
	if err == nil {
		err = os.Remove(file.Name())
	}
	return &longLine{file: file, err: err}
}

func (l *longLine) add(chunk []byte) {
	l.size += int64(len(chunk))
	switch {
	case l.err != nil:
	case l.size > MaxLineBytes:
		l.err = fmt.Errorf("it is longer than %d MiB", MaxLineBytes>>20)
	case len(l.outline) > maxOutlineBytes:
		l.err = fmt.Errorf("it holds more than %d MiB besides long strings", maxOutlineBytes>>20)
	default:
		if len(l.outline) > maxBufferBytes && cap(l.outline) < maxOutlineBytes {
			// Pages that are never touched cost nothing, unlike the copies that growing leaves behind.
			l.outline = append(make([]byte, 0, maxOutlineBytes+2*maxBufferBytes), l.outline...)
		}
		_, l.err = l.file.Write(chunk)
		l.extendOutline(chunk)
	}
}

func (l *longLine) extendOutline(chunk []byte) {
	for len(chunk) > 0 {
		if !l.inString {
			before, after, found := bytes.Cut(chunk, []byte{'"'})
			l.outline = append(l.outline, before...)
			if found {
				l.outline = append(l.outline, '"')
				l.inString = true
				l.stringStart = len(l.outline)
				l.stringBytes = 0
			}
			chunk = after
			continue
		}
		end := l.closingQuote(chunk)
		l.stringBytes += int64(end)
		if l.stringBytes <= maxKeptStringBytes {
			l.outline = append(l.outline, chunk[:end]...)
		}
		if end == len(chunk) {
			return
		}
		l.closeString()
		chunk = chunk[end+1:]
	}
}

func (l *longLine) closeString() {
	if l.stringBytes > maxKeptStringBytes {
		l.outline = append(l.outline[:l.stringStart], elided...)
		by := l.stringBytes - int64(len(elided))
		if len(l.shifts) > 0 {
			by += l.shifts[len(l.shifts)-1].by
		}
		l.shifts = append(l.shifts, shift{at: l.stringStart, by: by})
	}
	l.outline = append(l.outline, '"')
	l.inString = false
}

// closingQuote returns where the current string ends in chunk, or len(chunk).
func (l *longLine) closingQuote(chunk []byte) int {
	from := 0
	if l.escaped {
		from = 1
		l.escaped = false
	}
	for {
		i := bytes.IndexByte(chunk[from:], '"')
		if i < 0 {
			l.escaped = endsInEscape(chunk[from:])
			return len(chunk)
		}
		if !endsInEscape(chunk[from : from+i]) {
			return from + i
		}
		from += i + 1
	}
}

// endsInEscape reports whether text, which does not begin inside an escape, ends
// in a backslash that escapes what follows.
func endsInEscape(text []byte) bool {
	odd := false
	for i := len(text) - 1; i >= 0 && text[i] == '\\'; i-- {
		odd = !odd
	}
	return odd
}

func (l *longLine) finish() Line {
	line := Line{Err: l.err}
	if l.err == nil {
		line = parse(l.outline)
	}
	line.Bytes = l.size
	line.long = l
	return line
}
