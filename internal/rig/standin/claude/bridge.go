package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth-run/berth/internal/rig/standin"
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

func (l *link) request(method, params string, result any) {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, requestIDs.Add(1), method, params)
	must(fmt.Fprintf(l.conn, "%sContent-Length: %d\r\n\r\n%s", l.head, len(body), body))
	response, err := http.ReadResponse(l.replies, nil)
	check(err)
	defer response.Body.Close()
	reply := must(io.ReadAll(response.Body))
	if i := bytes.LastIndex(reply, []byte("\ndata: ")); i >= 0 {
		reply = reply[i+len("\ndata: "):]
	}
	check(json.Unmarshal(reply, &struct{ Result any }{result}))
}

func (b bridge) listTools() (names []string) {
	var listed struct{ Tools []struct{ Name string } }
	l := b.dial()
	defer l.conn.Close()
	l.request("tools/list", "{}", &listed)
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
	}
	return names
}

const ping = "ping"

func callParams(tool, text string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":{"text":%s},"_meta":{"progressToken":1}}`, tool, quote(text))
}

func (l *link) call(params string) (text string, failed bool) {
	var result struct {
		Content []struct{ Text string }
		IsError bool
	}
	l.request("tools/call", params, &result)
	if len(result.Content) == 0 {
		return "the bridge gave no content", true
	}
	return result.Content[0].Text, result.IsError
}

func (b bridge) timeCalls(tool, argument string, count, atOnce int) standin.Timing {
	params, want, durations := callParams(tool, argument), "echo: "+argument, make([]time.Duration, count)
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
