package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/internal/httpx"
)

// pingInterval keeps a quiet socket open. Cloudflare closes idle ones, and berthd's own pings end at the Worker.
const pingInterval = 30 * time.Second

// keepOpen pings until the socket closes or ctx ends.
func keepOpen(ctx context.Context, socket *websocket.Conn) {
	time.AfterFunc(pingInterval, func() {
		if ctx.Err() == nil && socket.Ping(ctx) == nil {
			keepOpen(ctx, socket)
		}
	})
}

func (c *Client) dial(ctx context.Context, route string) (*websocket.Conn, error) {
	options := &websocket.DialOptions{HTTPClient: c.httpClient(), HTTPHeader: http.Header{"Authorization": {"Bearer " + c.Token}}}
	socket, response, err := websocket.Dial(ctx, c.address(route), options) //nolint:bodyclose // the library closes it
	if err != nil && response != nil && response.StatusCode >= http.StatusMultipleChoices {
		return nil, c.refusal(response)
	}
	if err == nil && c.ThroughWorker() {
		keepOpen(ctx, socket)
	}
	return socket, c.conceal(err)
}

// TerminalOptions say how to start a terminal. Every one has a default.
type TerminalOptions struct {
	// Command is a script. The default is an interactive shell.
	Command, Cwd, User, Term string
	Cols, Rows               int
}

// A Terminal is a command on a pseudo-terminal in the container.
type Terminal struct {
	ctx    context.Context
	socket *websocket.Conn
}

// Terminal opens a terminal, which lasts until its command exits or ctx ends.
func (c *Client) Terminal(ctx context.Context, options TerminalOptions) (*Terminal, error) {
	query := url.Values{"command": {options.Command}, "cwd": {options.Cwd}, "user": {options.User}, "term": {options.Term}}
	if options.Cols > 0 && options.Rows > 0 {
		query.Set("cols", strconv.Itoa(options.Cols))
		query.Set("rows", strconv.Itoa(options.Rows))
	}
	socket, err := c.dial(ctx, "/v1/terminal?"+query.Encode())
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(maxExecLineBytes)
	return &Terminal{ctx: ctx, socket: socket}, nil
}

// Write types into the terminal.
func (t *Terminal) Write(p []byte) (int, error) {
	if err := t.socket.Write(t.ctx, websocket.MessageBinary, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Resize changes the terminal's size.
func (t *Terminal) Resize(cols, rows int) error {
	message, _ := json.Marshal(wire.TerminalControl{Type: "resize", Cols: uint16(cols), Rows: uint16(rows)}) // plain data
	return t.socket.Write(t.ctx, websocket.MessageText, message)
}

// Wait copies the terminal's output to screen, and returns the command's exit code.
func (t *Terminal) Wait(screen io.Writer) (int, error) {
	defer t.Close()
	for {
		kind, message, err := t.socket.Read(t.ctx)
		if err != nil {
			return 0, fmt.Errorf("the terminal closed before its command ended: %w", err)
		}
		var control wire.TerminalControl
		if kind == websocket.MessageBinary {
			if _, err := screen.Write(message); err != nil {
				return 0, err
			}
		} else if json.Unmarshal(message, &control) == nil && control.ExitCode != nil {
			return *control.ExitCode, nil
		}
	}
}

// Close hangs up.
func (t *Terminal) Close() { _ = t.socket.CloseNow() }

// Tunnel makes a TCP address of the caller's reachable inside the container, on a port of its
// 127.0.0.1, until ctx ends. Port 0 picks a free one. It returns the port.
func (c *Client) Tunnel(ctx context.Context, port int, address string) (int, error) {
	return c.listen(ctx, port, func(remote net.Conn) {
		if local, err := (&net.Dialer{}).DialContext(ctx, "tcp", address); err == nil {
			httpx.Splice(local, remote)
		}
	})
}

// listen opens a port in the container, and has serve handle each connection to it.
func (c *Client) listen(ctx context.Context, port int, serve func(net.Conn)) (int, error) {
	control, err := c.dial(ctx, "/v1/tunnels?port="+strconv.Itoa(port))
	if err != nil {
		return 0, err
	}
	var opened wire.TunnelNotice
	if err := wsjson.Read(ctx, control, &opened); err != nil {
		return 0, errors.Join(err, control.CloseNow())
	}
	go func() {
		defer control.CloseNow()
		for notice := (wire.TunnelNotice{}); wsjson.Read(ctx, control, &notice) == nil; {
			go c.carry(ctx, notice.Connection, serve)
		}
	}()
	return opened.Port, nil
}

// carry claims one connection. If either end fails, the other sees it close.
func (c *Client) carry(ctx context.Context, id string, serve func(net.Conn)) {
	if socket, err := c.dial(ctx, "/v1/tunnels/"+url.PathEscape(id)); err == nil {
		defer socket.CloseNow()
		serve(websocket.NetConn(ctx, socket, websocket.MessageBinary))
	}
}
