//go:build slow

package e2e_test

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
	"github.com/berth-run/berth/toolexec"
)

func TestSlowATenMinuteToolRunsOnce(t *testing.T) {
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

func TestSlowSoakOfTenThousandRunsAndCommands(t *testing.T) { soakBerthd(t, 10_000) }

func TestSlowLimitOfASilentRequest(t *testing.T) {
	b := withStandIn(t)
	const command = `{"command":"exit 7"}`
	send := func(silence time.Duration) string {
		conn := dial(t, b)
		fmt.Fprintf(conn, "POST /v1/exec-stream HTTP/1.1\r\nHost: b\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n{", rig.Token, len(command))
		defer time.AfterFunc(silence, func() { fmt.Fprint(conn, command[1:]) }).Stop()
		rig.Check(t, conn.SetReadDeadline(time.Now().Add(time.Minute+rig.Patience)))
		answer, err := io.ReadAll(conn)
		rig.Check(t, err)
		return string(answer)
	}
	contains(t, "the answer after 45 s", send(45*time.Second), `"exitCode":7`)
	contains(t, "the answer to silence", send(time.Hour), "HTTP/1.1 400")
}

func TestSlowLimitOfAReaderThatTakesNothing(t *testing.T) {
	b := withStandIn(t)
	request := does(step{Do: standin.Flood, Count: 3000, Text: "x", Size: 10_000})
	whole := b.Run(request).Succeeded().Raw
	patient := tail(t, b, request.RunID)
	stalled := tail(t, b, request.RunID)
	time.Sleep(9 * time.Minute)
	got, _ := io.Copy(io.Discard, patient)
	equal(t, "a reader gets it all after nine minutes", got > int64(len(whole))*99/100, true)
	time.Sleep(2 * time.Minute)
	got, _ = io.Copy(io.Discard, stalled)
	equal(t, "a reader has been dropped after eleven", got < int64(len(whole))*9/10, true)
	equal(t, "it can ask again", b.Replay(request.RunID).Raw == whole, true)
}

func TestSlowLimitOfATunnelThatNeverConnects(t *testing.T) {
	b, program := withCloudflared(t)
	rig.WriteFile(t, "", program, "#!/bin/sh\nexec sleep 600\n")
	_, err := b.Client.OpenQuickTunnel(t.Context(), startDevServer(t, "127.0.0.1:0", echo))
	contains(t, "the error", fmt.Sprint(err), "did not connect in 45s")
	rig.Eventually(t, "cloudflared is gone", func() bool { return len(rig.Children(b.PID())) == 0 })
}
