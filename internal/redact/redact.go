// Package redact replaces secrets in text, whole or arriving in pieces.
//
// It guards against accidents, such as an agent printing its environment. It
// cannot stop an agent that encodes a secret on purpose.
package redact

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Marker stands where a secret stood.
const Marker = "[redacted]"

// MinSecretBytes is the length below which a value is left alone: hiding every
// "1" or "on" would destroy the text and protect nothing.
const MinSecretBytes = gramBytes

const (
	gramBytes = 4
	// maxStride bounds the size of the anchor table.
	maxStride = 13
	// minLineBytes is the shortest line of a multi-line secret that is hidden by itself.
	minLineBytes = 16
	filterBits   = 15
)

// A Redactor hides a fixed set of secrets. It is safe for concurrent use, and
// the nil Redactor hides nothing.
//
// The search samples four bytes at every stride-th position and checks them
// against the opening bytes of each pattern, so its cost hardly depends on how
// many secrets there are.
type Redactor struct {
	stride  int
	longest int
	filter  [1 << filterBits / 64]uint64
	anchors map[uint32][]anchor
	// opens[b] reports whether some pattern begins with the byte b.
	opens    [256]bool
	patterns []string // sorted
}

// An anchor says that a gram occurs in pattern at offset.
type anchor struct {
	pattern string
	offset  int
}

type span struct{ start, end int }

// New returns a Redactor for the secrets, as they are and as they appear inside
// a JSON string or a URL. It returns nil if there is nothing to hide.
func New(secrets ...string) *Redactor {
	var patterns []string
	for _, secret := range secrets {
		patterns = append(patterns, spellings(secret)...)
	}
	if len(patterns) == 0 {
		return nil
	}
	slices.Sort(patterns)
	r := &Redactor{patterns: slices.Compact(patterns), stride: maxStride, anchors: map[uint32][]anchor{}}
	for _, pattern := range r.patterns {
		r.stride = min(r.stride, len(pattern)-gramBytes+1)
		r.longest = max(r.longest, len(pattern))
		r.opens[pattern[0]] = true
	}
	for _, pattern := range r.patterns {
		for offset := range r.stride {
			gram := gramAt(pattern, offset)
			bit := filterBit(gram)
			r.filter[bit/64] |= 1 << (bit % 64)
			r.anchors[gram] = append(r.anchors[gram], anchor{pattern, offset})
		}
	}
	return r
}

func spellings(secret string) []string {
	secret = strings.TrimSpace(secret)
	if len(secret) < MinSecretBytes {
		return nil
	}
	quoted, _ := jsontext.AppendQuote(nil, secret) // invalid UTF-8 is spelled as it will be in an event
	all := []string{secret, string(quoted[1 : len(quoted)-1]), url.QueryEscape(secret)}
	// Tools number, indent and re-terminate the lines of a key file.
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		if len(line) >= minLineBytes {
			all = append(all, line)
		}
	}
	return all
}

func gramAt(text string, i int) uint32 {
	text = text[i : i+gramBytes]
	return uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24
}

func filterBit(gram uint32) uint32 { return gram * 0x9E3779B1 >> (32 - filterBits) }

// String returns text with each run of secret bytes replaced by Marker.
func (r *Redactor) String(text string) string {
	if r == nil {
		return text
	}
	hidden, _ := r.hide(text, 0, len(text))
	return hidden
}

// hide redacts text[:until]. The first covered bytes belong to a marker that is
// already written. It also returns how far past until the last marker reaches.
func (r *Redactor) hide(text string, covered, until int) (string, int) {
	spans := r.find(text)
	if len(spans) == 0 && covered == 0 {
		return text[:until], 0
	}
	var out strings.Builder
	for _, s := range spans {
		if s.start >= until {
			break
		}
		if s.start >= covered {
			out.WriteString(text[covered:s.start])
			out.WriteString(Marker)
		}
		covered = max(covered, s.end)
	}
	if covered < until {
		out.WriteString(text[covered:until])
	}
	return out.String(), max(0, covered-until)
}

// find returns every occurrence of a pattern, ordered by start.
func (r *Redactor) find(text string) []span {
	var spans []span
	for i := 0; i+gramBytes <= len(text); i += r.stride {
		gram := gramAt(text, i)
		if bit := filterBit(gram); r.filter[bit/64]&(1<<(bit%64)) == 0 {
			continue
		}
		for _, a := range r.anchors[gram] {
			if start := i - a.offset; start >= 0 && strings.HasPrefix(text[start:], a.pattern) {
				spans = append(spans, span{start, start + len(a.pattern)})
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return spans
}

// undecidedFrom returns where the longest suffix of text that could still grow
// into a secret begins, or len(text) if there is none.
func (r *Redactor) undecidedFrom(text string) int {
	for i := max(0, len(text)-r.longest+1); i < len(text); i++ {
		if !r.opens[text[i]] {
			continue
		}
		next, exact := slices.BinarySearch(r.patterns, text[i:])
		if exact {
			next++
		}
		if next < len(r.patterns) && strings.HasPrefix(r.patterns[next], text[i:]) {
			return i
		}
	}
	return len(text)
}
