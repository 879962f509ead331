package bridge_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/toolexec"
	"github.com/berth-run/berth/toolexec/bridge"
)

func TestMain(m *testing.M) { rig.Isolated(rig.Needs{}, m.Run) }

const token = "marker-tool-token"

// A seam is a bridge endpoint with a run attached.
type seam struct {
	*bridge.Endpoint
	t      *testing.T
	detach func()
}

func attach(t *testing.T, address string, idempotent bool) *seam {
	server, err := bridge.New(zerolog.Nop())
	rig.Check(t, err)
	s := &seam{t: t, Endpoint: server.Open([]toolexec.Descriptor{rig.Echo().Descriptor, rig.NewGate().Tool().Descriptor})}
	target, _ := url.Parse(address)
	s.detach = s.Attach(bridge.Target{URL: target, Token: token, Idempotent: idempotent})
	t.Cleanup(func() {
		s.Close()
		rig.Check(t, server.Close())
	})
	return s
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/tool-exec"
}

func handler(t *testing.T, tools ...toolexec.Tool) *toolexec.Handler {
	h, err := toolexec.NewHandler(token, tools...)
	rig.Check(t, err)
	return h
}

func (s *seam) post(ctx context.Context, body string, change func(*http.Request)) (*http.Response, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+s.Token)
	request.Header.Set("Content-Type", "application/json")
	if change != nil {
		change(request)
	}
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
}

func callBody(tool, args string) string {
	return `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + args + `,"_meta":{"progressToken":"p"}}}`
}

// exchange returns the reply to one message, which may be the last event of a stream.
func (s *seam) exchange(ctx context.Context, body string) string {
	response, err := s.post(ctx, body, nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return string(reply[strings.LastIndex(string(reply), "data: {")+1:])
}

// echo returns the text that the agent would see, after "error: " if the call failed.
func (s *seam) echo(args string) string {
	reply := s.exchange(s.t.Context(), callBody("echo", args))
	result := gjson.Get(reply[max(0, strings.IndexByte(reply, '{')):], "result")
	if result.Get("isError").Bool() {
		return "error: " + result.Get("content.0.text").Str
	}
	return result.Get("content.0.text").Str
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %.500q, want %q", got, want)
	}
}

func TestEachProtocolVersion(t *testing.T) {
	for _, version := range []string{"2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		s := attach(t, serve(t, handler(t, rig.Echo())), true)
		agent, err := client.NewStreamableHttpClient(s.URL, transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + s.Token}))
		rig.Check(t, err)
		hello, err := agent.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: version}})
		rig.Check(t, err)
		expect(t, hello.ProtocolVersion+" "+hello.ServerInfo.Name+fmt.Sprint(s.Listed()), version+" hostfalse")
		tools, err := agent.ListTools(t.Context(), mcp.ListToolsRequest{})
		rig.Check(t, err)
		expect(t, fmt.Sprint(len(tools.Tools), s.Listed()), "2 true")
		result, err := agent.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "echo", Arguments: map[string]any{"text": version}}})
		rig.Check(t, err)
		expect(t, mcp.GetTextFromContent(result.Content[0]), "echo: "+version)
		rig.Check(t, agent.Close())
	}
}

func TestTheBridgeServesOnlyItsSessionDuringARun(t *testing.T) {
	s := attach(t, serve(t, handler(t, rig.Echo())), true)
	status := func(change func(*http.Request)) string {
		response, err := s.post(t.Context(), callBody("echo", "{}"), change)
		rig.Check(t, err)
		defer response.Body.Close()
		return response.Status
	}
	expect(t, s.URL, "http://127.0.0.1:")
	expect(t, status(func(r *http.Request) { r.Header.Set("Origin", "http://"+r.Host) }), "200")
	expect(t, status(func(r *http.Request) { r.Header.Del("Authorization") }), "401")
	expect(t, status(func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }), "401")
	expect(t, status(func(r *http.Request) { r.Host = "rebound.example" }), "403")
	expect(t, status(func(r *http.Request) { r.Header.Set("Origin", "http://page.example") }), "403")
	s.detach()
	expect(t, s.echo("{}"), "error: the tool did not run")
	s.Close()
	expect(t, status(nil), "401")
}

func TestProgressArrivesWhileTheToolIsBlocked(t *testing.T) {
	gate := rig.NewGate()
	s := attach(t, serve(t, handler(t, gate.Tool())), true)
	response, err := s.post(t.Context(), callBody("gate", "{}"), nil)
	rig.Check(t, err)
	defer response.Body.Close()
	events := bufio.NewReader(response.Body)
	first, err := events.ReadString('}')
	rig.Check(t, err)
	expect(t, first, `"progressToken":"p"`)
	gate.Open()
	rest, err := io.ReadAll(events)
	rig.Check(t, err)
	expect(t, string(rest), `"text":"opened"`)
}

func TestEveryKindOfCancelReachesTheTool(t *testing.T) {
	for name, cancel := range map[string]func(s *seam, hangUp func()){
		"a notice": func(s *seam, _ func()) {
			s.exchange(t.Context(), `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`)
		},
		"hanging up":    func(_ *seam, hangUp func()) { hangUp() },
		"the run's end": func(s *seam, _ func()) { s.detach() },
	} {
		for _, idempotent := range []bool{true, false} {
			gate := rig.NewGate()
			h := handler(t, gate.Tool())
			s := attach(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !idempotent { // such an orchestrator knows no keys, and sees only the connection close
					r.Header.Del("Idempotency-Key")
					expect(t, r.Method, "POST")
				}
				h.ServeHTTP(w, r)
			})), idempotent)
			ctx, hangUp := context.WithCancel(t.Context())
			go s.exchange(ctx, callBody("gate", "{}"))
			rig.Receive(t, "the call", gate.Entered)
			cancel(s, hangUp)
			rig.Receive(t, "cancellation by "+name, gate.Cancelled)
			hangUp()
		}
	}
}

func TestNoticesRaceReplies(t *testing.T) {
	s := attach(t, serve(t, handler(t, toolexec.Func("echo", "", func(_ context.Context, args rig.Text) (string, error) {
		delay, err := time.ParseDuration(args.Text)
		time.Sleep(delay)
		return "late", err
	}))), true)
	var agents sync.WaitGroup
	for i := range 100 {
		agents.Go(func() {
			for range 3 {
				expect(t, s.exchange(t.Context(), `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}`), "serverInfo")
				s.exchange(t.Context(), `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
				s.exchange(t.Context(), `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":99}}`)
				// The first progress notice is due at 250 ms.
				expect(t, s.echo(fmt.Sprintf(`{"text":"%dms"}`, 200+i/2)), "late")
			}
		})
	}
	agents.Wait()
}
