// Package preview gives the agent of a local container the exposePreview tool. Each port is
// served on this machine's loopback, for as long as the command runs.
package preview

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/httpx"
	"github.com/berth-run/berth/toolexec"
)

const maxPreviews = 16

const guidance = "The user cannot reach this container's localhost. To show them a web app, start its server in the " +
	"background so that it outlives your command (setsid nohup COMMAND >/tmp/server.log 2>&1 &), check with curl that it " +
	"answers, call exposePreview with its port, and give them the URL. The server can stay on localhost with its default " +
	"host check, and hot reload works. Pages must use relative URLs: proxy other ports through the dev server. A URL from " +
	"an earlier turn no longer works, so call exposePreview again."

const inputSchema = `{"type": "object", "required": ["port"], "properties": {"port":
	{"type": "integer", "minimum": 1, "maximum": 65535, "description": "The port that the server listens on."}}}`

// Ports reaches the servers in a container. berthd's own client can.
type Ports interface {
	CheckPreview(ctx context.Context, port int) (listening bool, err error)
	PreviewHandler(port int) (http.Handler, error)
}

var _ Ports = (*client.Client)(nil)

// A Set is the previews of one run. A nil Set offers nothing.
type Set struct {
	mu     sync.Mutex
	berthd Ports
	byPort map[int]*preview
}

type preview struct {
	Port int    `json:"port"`
	URL  string `json:"url"`

	server *http.Server
}

// NewSet returns a Set whose tool works once Offer has been called.
func NewSet() *Set { return &Set{byPort: map[int]*preview{}} }

// Tools returns the tools to serve.
func (s *Set) Tools() []toolexec.Tool {
	if s == nil {
		return nil
	}
	return []toolexec.Tool{{
		Descriptor: toolexec.Descriptor{
			Name: "exposePreview", InputSchema: jsontext.Value(inputSchema),
			Description: "Returns a URL at which the user can open a web server that runs in this container.",
		},
		Run: func(ctx context.Context, raw jsontext.Value) (any, error) {
			var args struct {
				Port float64 `json:"port"` // the schema takes 80.0 for an integer
			}
			if err := json.Unmarshal(raw, &args); err != nil {
				return nil, err
			}
			return s.expose(ctx, int(args.Port))
		},
	}}
}

// Offer names the container, and tells the agent how to use the tool.
func (s *Set) Offer(request *harness.Request, berthd Ports) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.berthd = berthd
	request.SystemPrompts = append(request.SystemPrompts, guidance)
}

func (s *Set) expose(ctx context.Context, port int) (*preview, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.byPort[port]; found != nil {
		return found, nil
	}
	if len(s.byPort) >= maxPreviews {
		return nil, fmt.Errorf("%d ports are exposed, which is the limit", maxPreviews)
	}
	_, checkErr := s.berthd.CheckPreview(ctx, port)
	proxy, proxyErr := s.berthd.PreviewHandler(port)
	if err := errors.Join(checkErr, proxyErr); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	// The name keeps out other users and rebound web pages, and keeps localhost's cookies from the agent.
	host := fmt.Sprintf("%s.localhost:%d", strings.ToLower(rand.Text()), listener.Addr().(*net.TCPAddr).Port)
	server := &http.Server{Handler: onlyAt(host, proxy), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends at Close
	s.byPort[port] = &preview{Port: port, URL: "http://" + host, server: server}
	return s.byPort[port], nil
}

func onlyAt(host string, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if httpx.DigestOf(strings.ToLower(r.Host)) != httpx.DigestOf(host) {
			http.Error(w, "There is no preview at this address.", http.StatusNotFound)
			return
		}
		handler.ServeHTTP(w, r)
	})
}

// Linger serves the previews, if there are any, until ctx ends. Where the output is no terminal,
// nobody is there to end it, and Linger returns at once.
func (s *Set) Linger(ctx context.Context, say func(string)) {
	previews := s.list()
	if len(previews) == 0 || ctx.Err() != nil {
		return
	}
	if !term.IsTerminal(int(os.Stdout.Fd())) {
		say("The previews end with this command. In a terminal, it would go on serving them.")
		return
	}
	for _, p := range previews {
		say(fmt.Sprintf("Port %d is at %s", p.Port, p.URL))
	}
	say("Ctrl-C ends the previews.")
	<-ctx.Done()
}

func (s *Set) list() []*preview {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.byPort), func(a, b *preview) int { return a.Port - b.Port })
}

// Close stops listening.
func (s *Set) Close() {
	for _, p := range s.list() {
		_ = p.server.Close() // nothing is left to tell
	}
}
