package httpserver

import (
	"cmp"
	"errors"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"
)

// writeTimeout is how long a client may refuse to take more of a stream.
const writeTimeout = 10 * time.Minute

// A Stream is a response that the handler writes straight to the connection.
// fasthttp's own stream writer adds a goroutine and a pipe, and cannot tell that
// the client has left. The connection closes when the handler returns.
type Stream struct {
	// Timeout, if set, takes the place of writeTimeout.
	Timeout time.Duration

	conn     net.Conn
	header   []byte // not yet sent
	chunked  bool
	extended time.Time // when the write deadline was last set
	sizeLine [20]byte
}

// NewStream takes over the response, with the status and headers set so far.
// They are sent with the first Write.
func NewStream(ctx *fasthttp.RequestCtx) *Stream {
	TakeOver(ctx, nil)
	header := &ctx.Response.Header
	chunked := ctx.Request.Header.IsHTTP11()
	header.SetContentLength(-1)
	if !chunked {
		header.Del(fasthttp.HeaderTransferEncoding)
	}
	header.SetConnectionClose()
	return &Stream{conn: ctx.Conn(), header: header.AppendBytes(nil), chunked: chunked}
}

// NewSizedStream is NewStream for a body of that many bytes. A negative length is an unknown one.
func NewSizedStream(ctx *fasthttp.RequestCtx, length int64) *Stream {
	s := NewStream(ctx)
	if length >= 0 {
		ctx.Response.Header.SetContentLength(int(length))
		s.header = ctx.Response.Header.AppendBytes(nil)
		s.chunked = false
	}
	return s
}

var crlf = []byte("\r\n")

// Write sends p at once. With no bytes it sends only the pending headers.
func (s *Stream) Write(p []byte) (int, error) {
	if len(p) == 0 && s.header == nil {
		return 0, nil
	}
	if !s.chunked || len(p) == 0 {
		return len(p), s.send(p)
	}
	size := append(strconv.AppendInt(s.sizeLine[:0], int64(len(p)), 16), crlf...)
	if err := s.send(size, p, crlf); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Close marks the body as complete. Without it the client sees a broken response.
func (s *Stream) Close() error {
	if !s.chunked {
		return s.send()
	}
	return s.send([]byte("0\r\n\r\n"))
}

func (s *Stream) send(parts ...[]byte) error {
	if now := time.Now(); now.Sub(s.extended) > time.Second {
		s.extended = now
		if err := s.conn.SetWriteDeadline(now.Add(cmp.Or(s.Timeout, writeTimeout))); err != nil {
			return err
		}
	}
	buffers := append(append(make(net.Buffers, 0, 4), s.header), parts...)
	s.header = nil
	_, err := buffers.WriteTo(s.conn)
	return err
}

// WatchHangup calls gone if the client closes the connection. The request's body
// must have been read. Call stop before the handler returns.
func WatchHangup(conn net.Conn, gone func()) (stop func()) {
	stopped := make(chan struct{})
	_ = conn.SetReadDeadline(time.Time{})
	go func() {
		defer close(stopped)
		closed := false
		peek(conn, func(state peerState) bool {
			closed = state == peerClosed
			return closed
		})
		if closed {
			gone()
		}
	}()
	return func() {
		_ = conn.SetReadDeadline(time.Unix(1, 0))
		<-stopped
		_ = conn.SetReadDeadline(time.Time{})
	}
}

// Quiet reports whether the peer of an idle connection has neither closed it nor
// sent anything.
func Quiet(conn net.Conn) bool { return stateOf(conn) == peerQuiet }

// Closed reports whether the peer has closed the connection.
func Closed(conn net.Conn) bool { return stateOf(conn) == peerClosed }

func stateOf(conn net.Conn) peerState {
	found := peerSending
	peek(conn, func(state peerState) bool {
		found = state
		return true
	})
	return found
}

type peerState int

const (
	peerQuiet peerState = iota
	peerSending
	peerClosed
)

// peek reports the peer's state now and each time the connection becomes
// readable, until done says so or the read deadline passes. It consumes nothing.
func peek(conn net.Conn, done func(peerState) bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) bool {
		var one [1]byte
		n, _, err := syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK)
		switch {
		case errors.Is(err, syscall.EAGAIN):
			return done(peerQuiet)
		case n > 0:
			return done(peerSending)
		default:
			return done(peerClosed)
		}
	})
}
