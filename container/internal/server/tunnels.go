package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/httpserver"
	"github.com/berth-run/berth/internal/httpx"
)

// A tunnel brings a service of the client's to a loopback port of the container, over
// connections that the client makes. The client then opens no port of its own, whatever
// lies between it and the container.

const (
	portInUse harness.RefusalCode = "port_in_use"
	// claimTimeout is how long a connection waits for the client to take it.
	claimTimeout = 10 * time.Second
	// maxUnclaimed is how many may wait at once. Others stay in the kernel's queue.
	maxUnclaimed = 64
)

// openTunnel listens while the WebSocket is open, and announces each connection on it.
func (c *containerAPI) openTunnel(ctx *fasthttp.RequestCtx, _ []string) error {
	port, err := strconv.ParseUint(cmp.Or(query(ctx, "port"), "0"), 10, 16)
	if err != nil {
		return harness.Refuse(harness.InvalidRequest, "port: must be a whole number from 0 to 65535")
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(int(port)))
	if err != nil {
		return harness.Refuse(portInUse, "port: %v", err)
	}
	defer listener.Close()
	work, client, err := acceptWebSocket(c.stopping, ctx)
	if err != nil {
		return err
	}
	defer client.CloseNow()
	work = client.CloseRead(work)
	defer context.AfterFunc(work, func() { _ = listener.Close() })()
	waiting := make(chan struct{}, maxUnclaimed)
	notice := wire.TunnelNotice{Port: listener.Addr().(*net.TCPAddr).Port}
	for wsjson.Write(work, client, notice) == nil {
		waiting <- struct{}{}
		conn, err := listener.Accept()
		if err != nil {
			break
		}
		notice = wire.TunnelNotice{Connection: c.offer(work, conn, func() { <-waiting })}
	}
	return errAnswered
}

// offer holds a connection until it is claimed, and returns its id.
func (c *containerAPI) offer(ctx context.Context, conn net.Conn, settled func()) string {
	id := rand.Text()
	handover := make(chan net.Conn)
	c.tunnelled.Store(id, handover)
	go func() {
		defer settled()
		defer c.tunnelled.Delete(id)
		defer close(handover)
		select {
		case handover <- conn:
			return
		case <-time.After(claimTimeout):
		case <-ctx.Done():
		}
		_ = conn.Close()
	}()
	return id
}

// claimConnection carries one announced connection in binary frames.
func (c *containerAPI) claimConnection(ctx *fasthttp.RequestCtx, params []string) error {
	var conn net.Conn
	if handover, offered := c.tunnelled.Load(params[0]); offered {
		conn = <-handover.(chan net.Conn)
	}
	if conn == nil {
		httpserver.Refuse(ctx, fasthttp.StatusNotFound, "not_found", "no such connection is waiting")
		return errAnswered
	}
	defer conn.Close()
	work, client, err := acceptWebSocket(c.stopping, ctx)
	if err == nil {
		httpx.Splice(conn, websocket.NetConn(work, client, websocket.MessageBinary))
	}
	return err
}
