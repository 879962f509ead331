package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
)

func TestRunsAreTracedLoggedAndCounted(t *testing.T) {
	b := withStandIn(t, vars{"BERTH_LOG_LEVEL": "debug"})
	orchestrator := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"result": "[%s %s]"}`, r.Header.Get("traceparent"), r.Header.Get("tracestate"))
	}))
	defer orchestrator.Close()
	missing := does(say("hello"))
	missing.Harness = "codex"
	b.Run(missing)
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	const parent = "00-" + traceID + "-00f067aa0ba902b7-01"
	for sent, want := range map[string]string{parent: "[" + parent + " a=b]", "00-" + strings.Repeat("0", 32) + "-00f067aa0ba902b7-01": "[ ]", "": "[ ]"} {
		request := rig.ServeTools(t, does(step{Do: standin.Call, Text: "echo"}), rig.Echo())
		request.ToolExecURL = orchestrator.URL
		post, err := http.NewRequestWithContext(t.Context(), http.MethodPost, b.Client.URL+"/run", bytes.NewReader(body(t, request)))
		rig.Check(t, err)
		post.Header = http.Header{"Authorization": {"Bearer " + rig.Token}, "Traceparent": {sent}, "Tracestate": {"a=b"}}
		response, err := b.Client.HTTP.Do(post)
		rig.Check(t, err)
		events, err := io.ReadAll(response.Body)
		rig.Check(t, err)
		rig.Check(t, response.Body.Close())
		contains(t, "the run", rig.NewLog(t, string(events)).Succeeded().Raw, want)
	}

	var metrics string
	rig.Eventually(t, "the last run is counted", func() bool {
		_, metrics = b.Do("GET", "/metrics", nil)
		return strings.Contains(metrics, `berth_run_duration_seconds_count{harness="codex"} 1`) && strings.Contains(metrics, `berth_run_duration_seconds_count{harness="claude-code"} 3`)
	})
	for _, line := range []string{
		`berth_runs_total{harness="claude-code",status="completed",code=""} 3`, `berth_runs_total{harness="codex",status="failed",code="agent_missing"} 1`,
		`berth_sessions_started_total{harness="claude-code"} 1`, `berth_tool_call_duration_seconds_count{outcome="ok"} 3`,
		"berth_runs_active 0", "berth_sessions_idle 1", "# TYPE berth_runs_total counter", "go_goroutines ", "process_open_fds ",
	} {
		contains(t, "the metrics", metrics, "\n"+line)
	}
	traced := 0
	for line := range strings.Lines(b.Log()) {
		equal(t, "a JSON line: "+line, gjson.Valid(line), true)
		if message := gjson.Get(line, "message").Str; strings.HasPrefix(message, "run ") || message == "host tool called" {
			equal(t, "the ids of "+line, gjson.Get(line, "runId").Exists() && gjson.Get(line, "threadId").Str == "thread", true)
		}
		traced += strings.Count(line, `"traceId":"`+traceID)
	}
	equal(t, "lines with the trace's id", traced, 3)
}
