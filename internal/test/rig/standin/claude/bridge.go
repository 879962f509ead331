package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/internal/test/rig/standin"
)

// A bridge is an MCP server, as a runner describes it to the CLI.
type bridge struct {
	URL     string
	Headers map[string]string
}

// A link is one connection to it. It does as little as it can, so that a benchmark
// measures the server.
type link struct {
	head    string
	conn    net.Conn
	replies *bufio.Reader
}

var requestIDs atomic.Int64

func (b bridge) dial() *link {
	address := must(url.Parse(b.URL))
	conn := must(net.Dial("tcp", address.Host))
	head := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: %s\r\nContent-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2025-06-18\r\n",
		address.RequestURI(), address.Host, b.Headers["Authorization"])
	return &link{head: head, conn: conn, replies: bufio.NewReader(conn)}
}

// request returns the result.
func (l *link) request(method, params string) gjson.Result {
	body := `{"jsonrpc":"2.0","id":` + strconv.FormatInt(requestIDs.Add(1), 10) + `,"method":"` + method + `","params":` + params + "}"
	must(io.WriteString(l.conn, l.head+"Content-Length: "+strconv.Itoa(len(body))+"\r\n\r\n"+body))
	reply := l.readReply()
	if i := bytes.LastIndex(reply, []byte("\ndata: ")); i >= 0 {
		reply = reply[i+len("\ndata: "):]
	}
	return gjson.GetBytes(reply, "result")
}

// readReply returns a response's body, which has a length or comes in chunks.
func (l *link) readReply() (body []byte) {
	line := func() []byte { return bytes.TrimSpace(must(l.replies.ReadSlice('\n'))) }
	take := func(length int) {
		body = append(body, make([]byte, length)...)
		must(io.ReadFull(l.replies, body[len(body)-length:]))
	}
	length := -1
	for header := line(); len(header) > 0; header = line() {
		if name, value, _ := bytes.Cut(header, []byte(": ")); bytes.EqualFold(name, []byte("Content-Length")) {
			length = must(strconv.Atoi(string(value)))
		}
	}
	if length >= 0 {
		take(length)
		return body
	}
	for ; length != 0; line() {
		length = int(must(strconv.ParseInt(string(line()), 16, 0)))
		take(length)
	}
	return body
}

func (b bridge) listTools() (names []string) {
	l := b.dial()
	defer l.conn.Close()
	for _, name := range l.request("tools/list", "{}").Get("tools.#.name").Array() {
		names = append(names, name.Str)
	}
	return names
}

const ping = "ping"

func callParams(tool, text string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":{"text":%s},"_meta":{"progressToken":1}}`, tool, quote(text))
}

func (l *link) call(params string) (text string, failed bool) {
	result := l.request("tools/call", params)
	content := result.Get("content.0.text")
	if !content.Exists() {
		return "the bridge gave no content", true
	}
	return content.Str, result.Get("isError").Bool()
}

func (b bridge) timeCalls(tool, argument string, count, atOnce int) standin.Timing {
	params := callParams(tool, argument)
	want := "echo: " + argument
	durations := make([]time.Duration, count)
	var callers sync.WaitGroup
	began := time.Now()
	for caller := range atOnce {
		callers.Go(func() {
			l := b.dial()
			defer l.conn.Close()
			for i := caller; i < count; i += atOnce {
				sent := time.Now()
				if text, failed := l.call(params); failed || text != want {
					check(fmt.Errorf("call %d gave %.200q", i, text))
				}
				durations[i] = time.Since(sent)
			}
		})
	}
	callers.Wait()
	slices.Sort(durations)
	return standin.Timing{Median: durations[count/2].Nanoseconds(), Total: time.Since(began).Nanoseconds()}
}
