//go:build slow

package container_test

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/rig"
	"github.com/berth-run/berth/internal/rig/standin"
	"github.com/berth-run/berth/toolexec"
)

func TestSlowFault19ATenMinuteToolRunsOnce(t *testing.T) {
	onEachHarness(t, `turns: [{steps: [{call: slow}, {say: "{{result}}"}]}]`, waitForASlowTool)
}

func waitForASlowTool(t *testing.T, s *subject) {
	var calls atomic.Int64
	slow := toolexec.Func("slow", "Takes long.", func(ctx context.Context, _ rig.Text) (string, error) {
		calls.Add(1)
		select {
		case <-time.After(10*time.Minute + 10*time.Second):
			return "worth the wait", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
	log := s.Run(s.request("go", slow)).Succeeded().Said("worth the wait")
	equal(t, "calls", calls.Load(), 1)
	for i, e := range log.Events[1:] {
		if gap := e.Timestamp - log.Events[i].Timestamp; gap > time.Minute.Milliseconds() {
			t.Errorf("no event for %d ms", gap)
		}
	}
	equal(t, "heartbeats were needed", len(log.Custom(event.Heartbeat)) >= 10, true)
}

func TestSlowAnExportThatNobodyReadsLetsGoOfItsThread(t *testing.T) {
	b := withStandIn(t)
	b.Run(does(standin.Step{Do: standin.Shell, Text: "head -c 48M /dev/urandom > noise; echo noise > .gitignore"})).Succeeded()
	body, err := b.Client.Export(t.Context(), "thread", harness.ExportOptions{})
	rig.Check(t, err)
	defer body.Close()
	b.Run(does(say("free"))).Succeeded().Said("free")
	if _, err := io.Copy(io.Discard, body); err == nil {
		t.Error("the export that was given up ended as if it were whole")
	}
}
