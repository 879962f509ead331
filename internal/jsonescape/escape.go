// Package jsonescape appends text to a JSON string, faster than the JSON library does.
package jsonescape

import (
	"math/bits"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// shortEscapes has the letter that follows the backslash, for the escapes that are common in text.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

// Append continues the JSON string that dst ends inside, and reports whether text was
// UTF-8. Bytes that are not become U+FFFD. The result is what jsontext.AppendQuote gives; this
// is for bulk output, since it passes over plain ASCII eight bytes at a time.
func Append[Text string | []byte](dst []byte, text Text) (_ []byte, valid bool) {
	for valid = true; len(text) > 0; {
		plain := plainBytes(text)
		dst = append(dst, text[:plain]...)
		text = text[plain:]
		for len(text) > 0 && shortEscapes[text[0]] != 0 {
			dst = append(dst, '\\', shortEscapes[text[0]])
			text = text[1:]
		}
		if len(text) == 0 || isPlain(text[0]) {
			continue
		}
		// Where there is one rarer byte there are usually more, so the library gets a good piece.
		piece := text[:pieceEnd(text)]
		last := len(dst) - 1
		kept := dst[last]
		var err error
		dst, err = jsontext.AppendQuote(dst[:last], piece)
		dst[last] = kept // in place of the opening quote
		dst = dst[:len(dst)-1]
		text = text[len(piece):]
		valid = valid && err == nil
	}
	return dst, valid
}

func isPlain(b byte) bool { return b >= ' ' && b < utf8.RuneSelf && shortEscapes[b] == 0 }

// plainBytes returns how many bytes at the start of text are ASCII that needs no escape.
func plainBytes[Text string | []byte](text Text) (n int) {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(text); n += 8 {
		t := text[n : n+8]
		word := uint64(t[0]) | uint64(t[1])<<8 | uint64(t[2])<<16 | uint64(t[3])<<24 |
			uint64(t[4])<<32 | uint64(t[5])<<40 | uint64(t[6])<<48 | uint64(t[7])<<56
		// A subtraction sets the high bit of a byte that is too small. Its borrow may flag later bytes, but no earlier one.
		if flags := (word | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) & highBits; flags != 0 {
			return n + bits.TrailingZeros64(flags)/8
		}
	}
	for n < len(text) && isPlain(text[n]) {
		n++
	}
	return n
}

// pieceEnd returns a length of about 256 bytes that splits no character.
func pieceEnd[Text string | []byte](text Text) int {
	const about = 256
	end := min(about, len(text))
	for end < min(about+utf8.UTFMax-1, len(text)) && !utf8.RuneStart(text[end]) {
		end++
	}
	return end
}
