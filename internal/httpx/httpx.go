// Package httpx holds what Berth's HTTP clients and servers share, on the standard library alone.
package httpx

import (
	"crypto/sha256"
	"io"
	"strings"
	"sync"
)

// A Problem is the body of every error response.
type Problem struct {
	Message string `json:"error"`
	Code    string `json:"code"`
}

// A Digest is the hash of a token. Comparing or looking up digests takes no time
// that depends on how much of a token was guessed.
type Digest [sha256.Size]byte

// DigestOf hashes a token.
func DigestOf(token string) Digest { return sha256.Sum256([]byte(token)) }

// BearerToken returns the token in an Authorization header, or "".
func BearerToken(header string) string {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Splice copies both ways until either side ends, and closes both.
func Splice(a, b io.ReadWriteCloser) {
	pass := func(to, from io.ReadWriteCloser) {
		_, _ = io.Copy(to, from) // the other side sees the end either way
		_ = to.Close()
		_ = from.Close()
	}
	var passing sync.WaitGroup
	passing.Go(func() { pass(a, b) })
	pass(b, a)
	passing.Wait()
}
