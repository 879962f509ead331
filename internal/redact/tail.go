package redact

import (
	"strings"
)

const tailBytes = 4 << 10

// A Tail keeps the end of what a process wrote, for an error message. It redacts before
// it cuts, so that a cut cannot leave half a secret.
type Tail struct {
	stream Stream
	text   []byte
	cut    bool
}

// NewTail returns an empty Tail.
func NewTail(redactor *Redactor) *Tail { return &Tail{stream: redactor.Stream()} }

// Write implements io.Writer.
func (t *Tail) Write(p []byte) (int, error) {
	t.text = append(t.text, t.stream.Push(string(p))...)
	if extra := len(t.text) - tailBytes; extra > 0 {
		t.text = append(t.text[:0], t.text[extra:]...)
		t.cut = true
	}
	return len(p), nil
}

// String returns the text, once the writing is over.
func (t *Tail) String() string {
	t.text = append(t.text, t.stream.Abort()...)
	text := strings.TrimSpace(strings.ToValidUTF8(string(t.text), ""))
	if t.cut {
		return "[cut] " + text
	}
	return text
}
