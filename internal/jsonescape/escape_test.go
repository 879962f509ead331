package jsonescape_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/internal/jsonescape"
)

func FuzzEscapingMatchesTheLibrary(f *testing.F) {
	var all []byte
	for b := range 256 {
		all = append(append(all, strings.Repeat("x", b%17)...), byte(b))
	}
	f.Add(string(all))
	for _, unit := range []string{"😀", "한", "\x80", "\xf0\x9f\x98", "\"\\\n\t\x1b", "\u2028<\x7f"} {
		for shift := range 4 {
			f.Add("é" + strings.Repeat("x", shift) + strings.Repeat(unit, 300))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		check := func(text string) {
			want, err := jsontext.AppendQuote(nil, text)
			got, valid := jsonescape.Append([]byte{'"'}, text)
			if string(got)+`"` != string(want) || valid != (err == nil) {
				t.Fatalf("%q gives %s and %t, want %s and %v", text, got, valid, want, err)
			}
		}
		// A rare byte hands what follows it to the library, so each byte also gets to be the first of its kind.
		for i := range len(text) {
			check(text[i:min(i+24, len(text))])
		}
		check(text)
	})
}
