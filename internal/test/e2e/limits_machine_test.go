package e2e_test

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/internal/test/rig"
)

// held makes n requests whose connections stay open, and returns the first refusal.
func held(t *testing.T, b *rig.Berthd, n int, request string) string {
	var conns []net.Conn
	defer func() {
		for _, conn := range conns {
			conn.Close()
		}
		rig.Eventually(t, "berthd has let go", func() bool {
			response, err := b.Client.HTTP.Get(b.Client.URL + "/health")
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK && gauge(t, b, "process_open_fds") < 20
		})
	}()
	for range n {
		conn := dial(t, b)
		conns = append(conns, conn)
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: b\r\nAuthorization: Bearer %s\r\n\r\n", request, rig.Token)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // closing it would read all of it
		rig.Check(t, err)
		if response.StatusCode != http.StatusOK {
			refusal, _ := io.ReadAll(response.Body)
			return fmt.Sprint(response.StatusCode, " ", string(refusal))
		}
	}
	return ""
}

// entriesOf returns an archive that names one directory n times. Gzip members can be joined.
func entriesOf(t *testing.T, n int) io.Reader {
	var entry bytes.Buffer
	rig.Check(t, tar.NewWriter(&entry).WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "d", Mode: 0o755}))
	zipped := func(count int) []byte {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write(bytes.Repeat(entry.Bytes(), count))
		rig.Check(t, writer.Close())
		return packed.Bytes()
	}
	return bytes.NewReader(append(bytes.Repeat(zipped(1000), n/1000), zipped(n%1000)...))
}

var machineLimits = []limit{
	{what: "an exec request", within: 16 * mib, beyond: []int{16*mib + 1, 256 * mib}, mention: "limit of 16 MiB", memoryMiB: 200,
		try: func(t *testing.T, b *rig.Berthd, n int) string {
			const before, after = `{"command":"#`, `\nexit 7"}`
			lines, refusal := post(t, b.Client.URL+"/v1/exec-stream", rig.Token, io.MultiReader(padded(before, n-len(after)), strings.NewReader(after)))
			equal(t, "it ran", strings.Contains(lines, `"exitCode":7`), refusal == "")
			return refusal
		}},
	{what: "operations at once", within: 1024, beyond: []int{1025}, mention: "too_many_operations", memoryMiB: 700,
		try: func(t *testing.T, b *rig.Berthd, n int) string {
			rig.Sh(t, b.Dir, "truncate -s 1G sparse")
			return held(t, b, n, "/v1/files?path="+b.Dir+"/sparse")
		}},
	{what: "connections", within: 4096, beyond: []int{4097}, mention: "503", memoryMiB: 200,
		try: func(t *testing.T, b *rig.Berthd, n int) string { return held(t, b, n, "/health") }},
	{what: "entries of an archive", within: 2_000_000, beyond: []int{2_000_001}, mention: "more than 2000000 entries", memoryMiB: 400,
		try: func(t *testing.T, b *rig.Berthd, n int) string {
			_, refusal := post(t, b.Client.URL+"/v1/archive?path="+rig.Dir(t), rig.Token, entriesOf(t, n))
			return refusal
		}},
	{what: "a page of a listing", within: 10_000, beyond: []int{10_001, 50_000}, mention: "10000 and more", costly: true,
		try: func(t *testing.T, b *rig.Berthd, n int) string {
			dir := rig.Dir(t)
			rig.Sh(t, dir, "seq $0 | xargs touch", number(n))
			listing, err := b.Client.List(t.Context(), client.File{Path: dir}, "")
			rig.Check(t, err)
			if len(listing.Entries) == n && listing.Next == "" {
				return ""
			}
			return fmt.Sprint(len(listing.Entries), " and more after ", listing.Next)
		}},
	{what: "a preview's answer headers", within: 63 * kib, beyond: []int{64 * kib, 8 * mib}, mention: "502",
		try: func(t *testing.T, b *rig.Berthd, n int) string {
			port := startDevServer(t, "127.0.0.1:0", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Long", xs(n)) })
			return shortened(throughAPI(t, b, port).fetch("GET", "/", nil), n)
		}},
	{what: "a terminal's frame", within: mib, beyond: []int{mib + 1, 64 * mib}, mention: "the terminal was closed", costly: true,
		try: func(t *testing.T, b *rig.Berthd, n int) string {
			terminal, err := b.Client.Terminal(t.Context(), client.TerminalOptions{Command: fmt.Sprintf("stty raw -echo; touch %s/%d; head -c %[2]d | wc -c", b.Dir, n)})
			rig.Check(t, err)
			rig.Eventually(t, "the terminal is raw", func() bool { return strings.Contains(rig.Sh(t, b.Dir, "ls"), number(n)) })
			_, _ = terminal.Write([]byte(xs(n))) // Wait tells
			var screen strings.Builder
			if _, err := terminal.Wait(&screen); err != nil {
				return "the terminal was closed: " + err.Error()
			}
			equal(t, "the bytes that arrived", strings.TrimSpace(screen.String()), number(n))
			return ""
		}},
}
