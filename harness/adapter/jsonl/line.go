package jsonl

import (
	"errors"
	"io"
	"iter"
	"slices"
	"sort"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// ErrNotObject is the Line.Err of a line that is not one JSON object.
var ErrNotObject = errors.New("it is not a JSON object")

// A Line is one line of the stream.
type Line struct {
	// Root is the parsed object. Read short values from it directly, and those
	// that may be long through Text, String or Raw.
	Root gjson.Result
	// Err says why the line cannot be read. Root.Raw then holds what is known of its text.
	Err error
	// Truncated is set when the stream ended in the middle of the line.
	Truncated bool
	// Bytes is the line's length.
	Bytes int64

	long *longLine
}

// maxDepth is the deepest nesting that jsontext accepts.
const maxDepth = 10000

func parse(text []byte) Line {
	root := gjson.Parse(view(text))
	if !root.IsObject() || !valid(text) {
		return Line{Root: gjson.Result{Raw: view(text)}, Err: ErrNotObject}
	}
	return Line{Root: root}
}

// valid uses gjson's check, which is faster but recurses without limit, only on
// text that is too short to nest deeply.
func valid(text []byte) bool {
	if len(text) <= maxDepth {
		return gjson.ValidBytes(text)
	}
	return jsontext.Value(text).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func (l *Line) release() {
	if l.long != nil {
		_ = l.long.file.Close()
		*l = Line{}
	}
}

// Text yields the string value, decoded, in pieces that end between characters.
// Each piece is valid until the next.
func (l *Line) Text(value gjson.Result) iter.Seq[string] {
	return func(yield func(string) bool) {
		if l.long == nil || value.Str != elided {
			yield(value.Str)
			return
		}
		l.long.read(value, 1, true, yield)
	}
}

// Raw yields the JSON of value as it was written, in pieces like those of Text.
func (l *Line) Raw(value gjson.Result) iter.Seq[string] {
	return func(yield func(string) bool) {
		if l.long == nil || !value.Exists() {
			yield(value.Raw)
			return
		}
		l.long.read(value, 0, false, yield)
	}
}

// String returns a copy of the string value, and false if it is longer than limit.
func (l *Line) String(value gjson.Result, limit int) (string, bool) {
	var whole strings.Builder
	for piece := range l.Text(value) {
		if whole.Len()+len(piece) > limit {
			return "", false
		}
		whole.WriteString(piece)
	}
	return whole.String(), true
}

const pieceBytes = 64 << 10

type pieceBuffers struct {
	quoted  [1 + pieceBytes + 1]byte
	decoded [pieceBytes]byte
}

var buffers = sync.Pool{New: func() any { return new(pieceBuffers) }}

// read yields the bytes of value from the file, less trim at each end.
func (l *longLine) read(value gjson.Result, trim int64, decode bool, yield func(string) bool) {
	scratch := buffers.Get().(*pieceBuffers)
	defer buffers.Put(scratch)
	from := l.offset(value.Index) + trim
	to := l.offset(value.Index+len(value.Raw)) - trim
	for from < to {
		piece := scratch.quoted[1 : 1+min(to-from, pieceBytes)]
		if _, err := io.ReadFull(io.NewSectionReader(l.file, from, to-from), piece); err != nil {
			yield("[the rest could not be read back: " + err.Error() + "]")
			return
		}
		if from+int64(len(piece)) < to {
			piece = piece[:wholeCharacters(piece)]
		}
		from += int64(len(piece))
		if decode {
			piece = scratch.unquote(len(piece))
		}
		if !yield(view(piece)) {
			return
		}
	}
}

// unquote decodes the n bytes after quoted[0]. Bytes that are not UTF-8 become
// U+FFFD; a piece with a malformed escape is returned as it is.
func (b *pieceBuffers) unquote(n int) []byte {
	b.quoted[0] = '"'
	b.quoted[n+1] = '"'
	decoded, err := jsontext.AppendUnquote(b.decoded[:0], b.quoted[:n+2])
	if err != nil && !gjson.ValidBytes(b.quoted[:n+2]) {
		return b.quoted[1 : n+1]
	}
	return decoded
}

// offset maps a position in the outline to the file.
func (l *longLine) offset(position int) int64 {
	if i := sort.Search(len(l.shifts), func(i int) bool { return l.shifts[i].at >= position }); i > 0 {
		return int64(position) + l.shifts[i-1].by
	}
	return int64(position)
}

// wholeCharacters returns a length near the end of a full piece of JSON that
// splits no escape, surrogate pair or UTF-8 sequence.
func wholeCharacters(piece []byte) int {
	const escapeBytes = len(`\ud83d`)
	end := len(piece) - 2*escapeBytes
	for range utf8.UTFMax - 1 {
		if !utf8.RuneStart(piece[end]) {
			end--
		}
	}
	for i := end; i > end-escapeBytes; i-- {
		if piece[i] != '\\' || endsInEscape(piece[:i]) {
			continue
		}
		lowSurrogate := piece[i+1] == 'u' && piece[i+2]|0x20 == 'd' && slices.Contains([]byte("cdef"), piece[i+3]|0x20)
		if lowSurrogate {
			return i + escapeBytes
		}
		return i
	}
	return end
}
