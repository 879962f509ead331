package redact_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/internal/redact"
)

// FuzzRedaction checks that no spelling of a secret is left, that plain secrets are hidden exactly
// as a naive search would, and that a text in any pieces gives what it gives whole.
func FuzzRedaction(f *testing.F) {
	f.Add("abab", "ababcababc", "ab%1c%2 %3%4 abab", []byte{1, 3})
	f.Add("pa\"ss wörd\n", "0123456789abcdef\nsecond line of the key\n", "%1%2%3%4 second line of the key", []byte{7})
	f.Fuzz(func(t *testing.T, first, second, template string, cuts []byte) {
		secret := strings.TrimSpace(first)
		quoted, _ := jsontext.AppendQuote(nil, secret)
		spellings := []string{secret, string(quoted[1 : len(quoted)-1]), url.QueryEscape(secret)}
		text := strings.NewReplacer("%1", secret, "%2", second, "%3", spellings[1], "%4", spellings[2]).Replace(template)
		if len(text) > 1<<14 || strings.ContainsAny(text, "[]") {
			return // a marker could not be told from the text
		}
		r := redact.New(first, second)
		whole := r.String(text)
		for shown := range strings.SplitSeq(whole, redact.Marker) {
			for _, spelling := range spellings {
				if len(secret) >= redact.MinSecretBytes && strings.Contains(shown, spelling) {
					t.Fatalf("%q is left in %q", spelling, whole)
				}
			}
		}
		plain := url.QueryEscape(first+second) == first+second && min(len(first), len(second)) >= redact.MinSecretBytes
		if plain {
			if want := slowly(text, []string{first, second}); whole != want {
				t.Fatalf("%q gives %q, want %q", text, whole, want)
			}
		}
		stream := r.Stream()
		var joined strings.Builder
		for i := 0; text != ""; i++ {
			n := 1
			if len(cuts) > 0 {
				n = min(len(text), 1+int(cuts[i%len(cuts)]))
			}
			joined.WriteString(stream.Push(text[:n]))
			text = text[n:]
		}
		joined.WriteString(stream.Flush())
		if joined.String() != whole {
			t.Fatalf("pieces give %q, and the whole %q", joined.String(), whole)
		}
	})
}
