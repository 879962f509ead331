package client_test

import (
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness"
)

const token = "marker token/1"

// A server answers each request with the next of its handlers, and repeats the last.
type server struct {
	*httptest.Server

	mu       sync.Mutex
	requests []string
}

func serve(t testing.TB, handlers ...http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer "+token {
			t.Errorf("%s has the Authorization %q", r.URL, got)
		}
		s.mu.Lock()
		handle := handlers[min(len(s.requests), len(handlers)-1)]
		s.requests = append(s.requests, r.Method+" "+r.RequestURI)
		s.mu.Unlock()
		handle(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) seen() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *server) expect(t *testing.T, requests ...string) {
	t.Helper()
	if got := s.seen(); !slices.Equal(got, requests) {
		t.Errorf("the requests were\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(requests, "\n"))
	}
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func ok(body string) http.HandlerFunc { return answer(http.StatusOK, body) }

// cutAfter breaks the connection in the middle of its answer.
func cutAfter(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, body)
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
}

// A protocol is one of the two ways to reach a container.
type protocol struct {
	name    string
	connect func(t testing.TB, url string, patience time.Duration) client.API
	// frame returns an event as the server sends it.
	frame func(seq int, event string) string
	// eventsRequest has a verb for the cursor.
	eventsRequest string
}

var (
	direct = protocol{
		name: "berthd",
		connect: func(_ testing.TB, url string, patience time.Duration) client.API {
			return &client.Client{URL: url, Token: token, Patience: patience}
		},
		frame:         func(_ int, event string) string { return "\n" + event + "\n" },
		eventsRequest: "GET /runs/r/events?lastSeq=%d",
	}
	throughWorker = protocol{
		name: "Worker",
		connect: func(t testing.TB, url string, patience time.Duration) client.API {
			thread := newWorker(t, url).Client(&client.Thread{ID: "t 1", LeaseID: "lease", Workdir: "/workspace/shop"})
			thread.Patience = patience
			return thread
		},
		frame: func(seq int, event string) string {
			return fmt.Sprintf(":\n\nid: %d\ndata: {\"seq\":%[1]d,\"chunk\":%s}\n\n", seq, event)
		},
		eventsRequest: "GET /runs/r/stream?lastSeq=%d&threadId=t+1",
	}
)

func newWorker(t testing.TB, url string) *client.Worker {
	worker, err := client.NewWorker(url, token)
	if err != nil {
		t.Fatal(err)
	}
	return worker
}

func (p protocol) to(t testing.TB, s *server) client.API { return p.connect(t, s.URL, 0) }

func inBothProtocols(t *testing.T, test func(*testing.T, protocol)) {
	for _, p := range []protocol{direct, throughWorker} {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

// runLog is a whole run.
var runLog = []string{
	`{"type":"RUN_STARTED"}`,
	`{"type":"TEXT_MESSAGE_CONTENT","delta":"a"}`,
	`{"type":"TEXT_MESSAGE_CONTENT","delta":"b"}`,
	`{"type":"RUN_FINISHED"}`,
}

// frames returns runLog[from:to] as the server sends it.
func (p protocol) frames(from, to int) string {
	var frames strings.Builder
	for seq := from; seq < to; seq++ {
		frames.WriteString(p.frame(seq, runLog[seq]))
	}
	return frames.String()
}

func newRequest() *harness.Request {
	return &harness.Request{RunID: "r", Messages: []harness.Message{harness.UserMessage("go")}}
}

// read returns the lines of events, which must be numbered in order from first.
func read(t *testing.T, events iter.Seq2[*client.Event, error], first int) (lines []string, err error) {
	t.Helper()
	for e, err := range events {
		if err != nil {
			return lines, err
		}
		if want := int64(first + len(lines)); e.Seq != want {
			t.Errorf("%s has the number %d, want %d", e.Line, e.Seq, want)
		}
		lines = append(lines, string(e.Line))
	}
	return lines, nil
}

func expectLog(t *testing.T, events iter.Seq2[*client.Event, error], first int) {
	t.Helper()
	if lines, err := read(t, events, first); err != nil || !slices.Equal(lines, runLog[first:]) {
		t.Errorf("got %q and %v, want %q", lines, err, runLog[first:])
	}
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}
