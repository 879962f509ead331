package harness

import (
	"fmt"
	"io"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/berth-run/berth/harness/event"
)

// secondsBuckets reach from a quick tool to a long run.
var secondsBuckets = []float64{.01, .1, .5, 1, 5, 15, 60, 300, 900, 3600}

// WriteMetrics writes the Runner's metrics in Prometheus's text format. No label holds a
// caller's text, so their number is bounded.
func (r *Runner) WriteMetrics(w io.Writer) {
	r.mu.Lock()
	running := r.running
	idle := len(r.parked)
	r.mu.Unlock()
	metrics.WriteGaugeUint64(w, "berth_runs_active", uint64(running))
	metrics.WriteGaugeUint64(w, "berth_sessions_idle", uint64(idle))
	r.metrics.WritePrometheus(w)
}

func (r *run) count(name, moreLabels string, n int64) {
	r.runner.metrics.GetOrCreateCounter(fmt.Sprintf("%s{harness=%q%s}", name, r.request.Harness, moreLabels)).AddInt64(n)
}

func (r *run) countEnding(record event.Record, took time.Duration) {
	if r.warming {
		return
	}
	var code event.Code
	if record.Error != nil {
		code = record.Error.Code
	}
	r.count("berth_runs_total", fmt.Sprintf(",status=%q,code=%q", record.Status, code), 1)
	r.count("berth_events_total", "", record.LastSeq+1)
	for _, usage := range r.usage {
		r.count("berth_model_tokens_total", `,direction="input"`, usage.InputTokens)
		r.count("berth_model_tokens_total", `,direction="output"`, usage.OutputTokens)
	}
	r.runner.metrics.GetOrCreatePrometheusHistogramExt(fmt.Sprintf("berth_run_duration_seconds{harness=%q}", r.request.Harness), secondsBuckets).
		Update(took.Seconds())
}

// observeToolCall is a toolexec.Target's Observe.
func (r *run) observeToolCall(tool string, took time.Duration, err error) {
	name := `berth_tool_call_duration_seconds{outcome="ok"}`
	if err != nil {
		name = `berth_tool_call_duration_seconds{outcome="failed"}`
	}
	r.runner.metrics.GetOrCreatePrometheusHistogramExt(name, secondsBuckets).Update(took.Seconds())
	r.log.Debug().Str("tool", tool).Int64("ms", took.Milliseconds()).Bool("failed", err != nil).Msg("host tool called")
}
