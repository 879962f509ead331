package toolexec_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/toolexec"
)

const token = "marker-tool-token"

func handler(t *testing.T, tools ...toolexec.Tool) *toolexec.Handler {
	h, err := toolexec.NewHandler(token, tools...)
	rig.Check(t, err)
	return h
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %.500q, want %q", got, want)
	}
}

func ask(ctx context.Context, h http.Handler, method, bearer, key, body string) string {
	request := httptest.NewRequestWithContext(ctx, method, "/", strings.NewReader(body))
	response := httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+bearer)
	request.Header.Set("Idempotency-Key", key)
	h.ServeHTTP(response, request)
	return fmt.Sprint(response.Code, " ", response.Body)
}

func TestTypedTools(t *testing.T) {
	type order struct {
		ID   int    `json:"id" jsonschema:"the order's number"`
		Note string `json:"note,omitempty"`
	}
	type status struct {
		Order int
		Wait  time.Duration
	}
	h := handler(t, toolexec.Func("status", "Looks up an order.", func(_ context.Context, o order) (status, error) {
		return status{Order: 100 / o.ID, Wait: 5}, nil
	}))
	expect(t, string(h.Descriptors()[0].InputSchema), `"description":"the order's number"`)
	for body, want := range map[string]string{
		`{"name":"status","args":{"id":4}}`:   `200 {"result":{"Order":25,"Wait":5}}`,
		`{"name":"status","args":{"id":"4"}}`: `400 {"error":"invalid arguments: at '/id'`,
		`{"name":"status"}`:                   `missing property 'id'`,
		`{"name":"status","args":{"id":0}}`:   `500 {"error":"the tool panicked`,
		`{"name":"other"}`:                    `404`,
		`{"name":`:                            `400`,
	} {
		expect(t, ask(t.Context(), h, "POST", token, "", body), want)
	}
	expect(t, ask(t.Context(), h, "POST", "wrong", "", `{"name":"status","args":{"id":4}}`), "401")
	expect(t, ask(t.Context(), h, "GET", token, "", ""), "405")
}

func TestBadHandlersAreRefused(t *testing.T) {
	remote := rig.Echo()
	remote.InputSchema = []byte(`{"type":"object","$ref":"file:///etc/passwd"}`)
	for want, tools := range map[string][]toolexec.Tool{"two tools": {rig.Echo(), rig.Echo()}, "name:": {{}}, "inputSchema:": {remote}} {
		_, err := toolexec.NewHandler(token, tools...)
		expect(t, fmt.Sprint(err), want)
	}
	_, err := toolexec.NewHandler("")
	expect(t, fmt.Sprint(err), "token")
}

func TestAKeyedCallRunsOnceAndOutlivesItsConnection(t *testing.T) {
	const body = `{"name":"gate","args":{}}`
	gate := rig.NewGate()
	h := handler(t, gate.Tool())
	dropped, drop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	callers.Go(func() { ask(dropped, h, "POST", token, "k", body) })
	rig.Receive(t, "the call", gate.Entered)
	drop()
	for range 8 {
		callers.Go(func() { expect(t, ask(t.Context(), h, "POST", token, "k", body), `200 {"result":"opened"}`) })
	}
	expect(t, ask(t.Context(), h, "POST", token, "k", `{"name":"gate","args":{"text":"other"}}`), "422")
	gate.Open()
	callers.Wait()
	expect(t, ask(t.Context(), h, "DELETE", token, "early", ""), "200")
	expect(t, ask(t.Context(), h, "POST", token, "early", body), "call_aborted")
	h.Close()
	expect(t, ask(t.Context(), h, "POST", token, "late", body), "run_ended")
	if len(gate.Entered)+len(gate.Cancelled) > 0 {
		t.Error("the tool ran again, or was cancelled")
	}
}

func TestADroppedResultIsNotRunAgain(t *testing.T) {
	runs := 0
	big := strings.Repeat("x", 27<<20)
	h := handler(t, toolexec.Func("big", "", func(context.Context, rig.Text) (string, error) {
		runs++
		return big, nil
	}))
	for key := range 5 {
		ask(t.Context(), h, "POST", token, fmt.Sprint(key), `{"name":"big"}`)
	}
	expect(t, ask(t.Context(), h, "POST", token, "0", `{"name":"big"}`), "result_dropped")
	expect(t, ask(t.Context(), h, "POST", token, "4", `{"name":"big"}`), "200")
	expect(t, fmt.Sprint(runs, " runs"), "5 runs")
}

func TestAPropertysSchemaIsAlwaysAnObject(t *testing.T) {
	inferred := toolexec.Func("store", "", func(context.Context, struct{ Value any }) (string, error) { return "", nil })
	written := rig.Echo()
	written.InputSchema = []byte(` {"type": "object", "properties": {"a": true, "b": {"items": true}, "c": false}}`)
	offered := handler(t, inferred, written).Descriptors()
	expect(t, string(offered[0].InputSchema), `"Value":{}`)
	expect(t, string(offered[1].InputSchema), ` {"type": "object", "properties": {"a": {}, "b": {"items": true}, "c": {"not":{}}}}`)
}
