// Package utf8x re-cuts a stream of bytes so that no piece ends inside a character.
package utf8x

import "unicode/utf8"

// A Joiner holds back the start of a character until its end has come. Bytes that are not
// UTF-8 pass unchanged.
type Joiner struct{ held []byte }

// Push returns what is complete. The result may share memory with piece.
func (j *Joiner) Push(piece []byte) []byte {
	if len(j.held) > 0 {
		piece = append(j.held, piece...)
	}
	whole := Whole(piece)
	j.held = append([]byte(nil), piece[whole:]...)
	return piece[:whole]
}

// Rest returns what is still held, at the end of the stream.
func (j *Joiner) Rest() []byte {
	rest := j.held
	j.held = nil
	return rest
}

// Whole returns the length of text without an unfinished last character.
func Whole(text []byte) int {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax+1); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return i
		}
	}
	return len(text)
}
