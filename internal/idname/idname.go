// Package idname turns run and thread ids, which are arbitrary text, into file names.
package idname

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const maxHintBytes = 32

// Of returns the file name for id: a readable hint and a 96-bit hash. It holds
// only lower-case letters, digits and dashes, so distinct ids stay distinct on
// file systems that ignore case. Stored state is found by this name: it must
// never change.
func Of(id string) string {
	words := strings.FieldsFunc(strings.ToLower(id), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	hint := strings.Join(words, "-")
	sum := sha256.Sum256([]byte(id))
	return strings.TrimPrefix(hint[:min(len(hint), maxHintBytes)]+"-"+hex.EncodeToString(sum[:12]), "-")
}
