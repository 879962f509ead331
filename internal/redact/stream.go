package redact

import "strings"

// minRevealingBytes is how much of a secret's opening is worth hiding when the
// text breaks off inside it.
const minRevealingBytes = 8

// A Stream redacts one text that arrives in pieces. Joined, what Push and Flush
// return equals Redactor.String of the joined pieces. It holds back less than
// the length of the longest secret.
type Stream struct {
	redactor *Redactor
	held     string
	covered  int // bytes of held that a marker already stands for
}

// Stream starts a new text.
func (r *Redactor) Stream() Stream { return Stream{redactor: r} }

// Push takes the next piece and returns the text that is now safe to show. The
// result may share memory with piece; the Stream keeps no reference to it.
func (s *Stream) Push(piece string) string {
	if s.redactor == nil {
		return piece
	}
	text := s.held + piece
	until := s.redactor.undecidedFrom(text)
	safe, covered := s.redactor.hide(text, s.covered, until)
	s.held = strings.Clone(text[until:])
	s.covered = covered
	return safe
}

// Flush ends a complete text and returns what was held back.
func (s *Stream) Flush() string {
	if s.held == "" {
		return ""
	}
	rest, _ := s.redactor.hide(s.held, s.covered, len(s.held))
	s.held = ""
	s.covered = 0
	return rest
}

// Abort ends a text that broke off. Unlike Flush, it hides what may be most of
// a secret.
func (s *Stream) Abort() string {
	if len(s.held) < minRevealingBytes {
		return s.Flush()
	}
	s.held = ""
	s.covered = 0
	return Marker
}
