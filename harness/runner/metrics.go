package runner

import (
	"fmt"
	"io"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/berth-run/berth/harness/event"
)

// secondsBuckets reach from a quick tool to a long run.
var secondsBuckets = []float64{.01, .1, .5, 1, 5, 15, 60, 300, 900, 3600}

// WriteMetrics writes the Runner's metrics in Prometheus's text format.
func (r *Runner) WriteMetrics(w io.Writer) {
	metrics.WriteGaugeUint64(w, "berth_runs_active", uint64(r.registry.count()))
	metrics.WriteGaugeUint64(w, "berth_sessions_idle", uint64(r.pool.countIdle()))
	r.meter.set.WritePrometheus(w)
}

// A meter counts what runs do. No label holds a caller's text, so their number is bounded.
type meter struct{ set *metrics.Set }

func newMeter() meter { return meter{metrics.NewSet()} }

func (m meter) count(name, harness, moreLabels string, n int64) {
	m.set.GetOrCreateCounter(fmt.Sprintf("%s{harness=%q%s}", name, harness, moreLabels)).AddInt64(n)
}

func (m meter) time(name string, took time.Duration) {
	m.set.GetOrCreatePrometheusHistogramExt(name, secondsBuckets).Update(took.Seconds())
}

func (m meter) countRun(harness string, record event.Record, took time.Duration) {
	var code event.Code
	if record.Error != nil {
		code = record.Error.Code
	}
	m.count("berth_runs_total", harness, fmt.Sprintf(",status=%q,code=%q", record.Status, code), 1)
	m.count("berth_events_total", harness, "", record.LastSeq+1)
	for _, usage := range record.Usage {
		m.count("berth_model_tokens_total", harness, `,direction="input"`, usage.InputTokens)
		m.count("berth_model_tokens_total", harness, `,direction="output"`, usage.OutputTokens)
	}
	m.time(fmt.Sprintf("berth_run_duration_seconds{harness=%q}", harness), took)
}

func (m meter) countToolCall(took time.Duration, err error) {
	if err != nil {
		m.time(`berth_tool_call_duration_seconds{outcome="failed"}`, took)
	} else {
		m.time(`berth_tool_call_duration_seconds{outcome="ok"}`, took)
	}
}
