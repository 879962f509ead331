package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// A fault is what the first request on a connection asks for, as JSON in a Rig-Fault header.
type fault struct {
	// How is "close", "break" (a TCP reset) or "stall". Without it there is no fault.
	How string
	// After is how many bytes pass first: of the request if Upload is set, and else of the answer.
	After  int64
	Upload bool
	// StallMs is how long a stall lasts.
	StallMs int64
	// The test's Worker, at Port of the host, is told the Ticket if the connection gets that far.
	Port, Ticket int
}

func faultIn(request *bufio.Reader) (planned fault) {
	_, _ = request.Peek(1) // after a failure there is nothing to find
	first, _ := request.Peek(request.Buffered())
	head, _, _ := bytes.Cut(first, []byte("\r\n\r\n"))
	for line := range bytes.Lines(head) {
		if name, value, _ := bytes.Cut(line, []byte(":")); bytes.EqualFold(name, []byte("Rig-Fault")) {
			_ = json.Unmarshal(value, &planned) // the test sees that it never landed
		}
	}
	return planned
}

// inflict copies up to the fault and causes it. It reports whether the copy may go on.
func (f fault) inflict(to io.Writer, from io.Reader, outer net.Conn) bool {
	if f.How == "" {
		return true
	}
	rest := bufio.NewReader(from)
	if _, err := io.CopyN(to, rest, f.After); err != nil {
		return false
	}
	if _, err := rest.Peek(1); err != nil {
		return false
	}
	if answer, err := http.Get(fmt.Sprintf("http://host.docker.internal:%d/test/landed?id=%d", f.Port, f.Ticket)); err == nil {
		_ = answer.Body.Close()
	}
	if f.How == "stall" {
		time.Sleep(time.Duration(f.StallMs) * time.Millisecond)
		_, err := io.CopyN(to, rest, int64(rest.Buffered()))
		return err == nil
	}
	if tcp, ok := outer.(*net.TCPConn); ok && f.How == "break" {
		_ = tcp.SetLinger(0)
	}
	_ = outer.Close()
	return false
}
