package preview

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/httpserver"
	"github.com/berth-run/berth/internal/proc"
)

// The codes of refusals to open a tunnel.
const (
	NoCloudflared  harness.RefusalCode = "cloudflared_missing"
	TunnelFailed   harness.RefusalCode = "tunnel_failed"
	TooManyTunnels harness.RefusalCode = "too_many_previews"
)

const maxTunnels = 16

// Tunnels publishes ports through Cloudflare's quick tunnels, one for each. cloudflared is
// pointed at a listener of ours, so that its requests go through Proxy as all others do.
type Tunnels struct {
	Proxy *Proxy
	// Life ends every tunnel.
	Life context.Context
	// User runs cloudflared, in a family from NewFamily.
	User      proc.User
	NewFamily func() proc.Family
	Log       zerolog.Logger

	mu     sync.Mutex
	byPort map[int]*tunnel
}

type tunnel struct {
	stop context.CancelFunc
	// ready is closed once preview is set, and ended once err is and the process has gone.
	ready, ended chan struct{}
	preview      wire.Preview
	err          error
}

// Open returns the port's tunnel once it is connected, and starts it if there is none.
func (t *Tunnels) Open(port int) (wire.Preview, error) {
	if _, err := Check(t.Life, port); err != nil {
		return wire.Preview{}, err
	}
	found, err := t.findOrStart(port)
	if err != nil {
		return wire.Preview{}, err
	}
	select {
	case <-found.ready:
		return found.preview, nil
	case <-found.ended:
		return wire.Preview{}, found.err
	}
}

func (t *Tunnels) findOrStart(port int) (*tunnel, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if found := t.byPort[port]; found != nil {
		return found, nil
	}
	if len(t.byPort) >= maxTunnels {
		return nil, harness.Refuse(TooManyTunnels, "%d ports are published, which is the limit; revoke one", maxTunnels)
	}
	life, stop := context.WithCancel(t.Life)
	started := &tunnel{stop: stop, ready: make(chan struct{}), ended: make(chan struct{})}
	if t.byPort == nil {
		t.byPort = map[int]*tunnel{}
	}
	t.byPort[port] = started
	go func() {
		started.err = t.serve(life, port, func(url string) {
			started.preview = wire.Preview{Port: port, URL: url, CreatedAt: time.Now().UTC().Truncate(time.Millisecond)}
			close(started.ready)
		})
		if life.Err() == nil {
			t.Log.Warn().Err(started.err).Int("port", port).Msg("a preview's tunnel ended")
		}
		stop()
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.byPort, port)
		close(started.ended)
	}()
	return started, nil
}

// serve returns why the tunnel ended.
func (t *Tunnels) serve(life context.Context, port int, connected func(url string)) error {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	server := httpserver.NewServer(func(ctx *fasthttp.RequestCtx) {
		t.Proxy.Serve(life, ctx, Visit{
			Port: port, Origin: "https://" + string(ctx.Request.Header.Host()), Target: string(ctx.Request.Header.RequestURI()),
			Authorization: string(ctx.Request.Header.Peek(fasthttp.HeaderAuthorization)),
		})
	}, t.Log)
	go func() { _ = server.Serve(listener) }() // it ends with the listener
	return runCloudflared(life, t.NewFamily(), t.User, "http://"+listener.Addr().String(), connected)
}

// Close ends the port's tunnel, if it has one, and returns when cloudflared has gone.
func (t *Tunnels) Close(port int) {
	t.mu.Lock()
	found := t.byPort[port]
	t.mu.Unlock()
	if found != nil {
		found.stop()
		<-found.ended
	}
}

// List returns the connected tunnels, in order of port.
func (t *Tunnels) List() []wire.Preview {
	t.mu.Lock()
	defer t.mu.Unlock()
	previews := []wire.Preview{}
	for _, found := range t.byPort {
		select {
		case <-found.ready:
			previews = append(previews, found.preview)
		default:
		}
	}
	slices.SortFunc(previews, func(a, b wire.Preview) int { return cmp.Compare(a.Port, b.Port) })
	return previews
}
