//go:build slow

package container_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/rig"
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

func TestSlowSoakOfTenThousandRunsAndCommands(t *testing.T) { soakBerthd(t, 10_000) }
