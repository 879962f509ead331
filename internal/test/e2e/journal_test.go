package e2e_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
)

// faultyLink forwards connections to berthd, and cuts each after a random number of bytes:
// by turns with a clean close and with a reset.
func faultyLink(t *testing.T, b *rig.Berthd) (*client.Client, *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	var cuts atomic.Int64
	go func() {
		random := rand.New(rand.NewPCG(5, 6))
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", strings.TrimPrefix(b.Client.URL, "http://"))
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(far, near) }()
			allowance := random.Int64N(3000)
			if cuts.Load() < 2 {
				allowance = 10 // the answer to POST /run is lost too
			}
			_, _ = io.CopyN(near, far, allowance)
			if cuts.Add(1)%2 == 0 {
				_ = near.(*net.TCPConn).SetLinger(0)
			}
			_ = near.Close()
			_ = far.Close()
		}
	}()
	return &client.Client{URL: "http://" + listener.Addr().String(), Token: rig.Token}, &cuts
}

func TestACutLinkIsNeverAnEnding(t *testing.T) {
	b := withStandIn(t)
	link, cuts := faultyLink(t, b)
	request := does(step{Do: standin.Paced, Count: 300, Millis: 1}, step{Do: standin.Exit, Count: 4})
	seen := rig.Follow(t, func(ctx context.Context) iter.Seq2[*client.Event, error] { return link.Run(ctx, request) }).Wait()
	equal(t, "what came through the link", seen.Failed(event.AgentCrashed, "status 4").Raw, b.Replay(request.RunID).Raw)
	if cuts.Load() < 10 {
		t.Errorf("only %d cuts", cuts.Load())
	}
}

func TestTheClientReportsALostBerthd(t *testing.T) {
	b := withStandIn(t)
	b.Client.Patience = 1
	var last error
	for e, err := range b.Client.Run(t.Context(), does(say("hi"), hang)) {
		last = err
		if err == nil && e.Type == event.TextMessageEnd {
			b.Stop(syscall.SIGKILL)
		}
	}
	if last == nil {
		t.Error("the stream ended as if all were well")
	}
}

func TestReconnectingAfterEveryEvent(t *testing.T) {
	b := withStandIn(t)
	request := does(step{Do: standin.Paced, Count: 100, Millis: 2}, step{Do: standin.Results, Count: 6, Text: "x", Size: 200_000}, say("end"))
	b.Begin(request)
	var lines strings.Builder
	for cursor, more := int64(-1), true; more; {
		more = false
		for e, err := range b.Client.Events(t.Context(), request.RunID, cursor) {
			rig.Check(t, err)
			equal(t, "seq", e.Seq, cursor+1)
			lines.WriteString(string(e.Line) + "\n")
			cursor = e.Seq
			more = true
			break
		}
	}
	equal(t, "the pieces", lines.String(), b.Replay(request.RunID).Succeeded().Raw)
	status, beyond := b.Do("GET", "/runs/"+request.RunID+"/events?lastSeq=99999", nil)
	equal(t, "a cursor past the end", fmt.Sprint(status, beyond), "200")
}

func tail(t *testing.T, b *rig.Berthd, runID string) net.Conn {
	conn := dial(t, b)
	fmt.Fprintf(conn, "GET /runs/%s/events HTTP/1.1\r\nHost: b\r\nAuthorization: Bearer %s\r\n\r\n", runID, rig.Token)
	_, err := io.ReadFull(conn, make([]byte, 20))
	rig.Check(t, err)
	return conn
}

func TestAStalledReaderAffectsNobody(t *testing.T) {
	b := measured(t)
	gate := filepath.Join(rig.Dir(t), "gate")
	request := does(step{Do: standin.Await, Text: gate}, step{Do: standin.Flood, Count: rig.Size(3_000, 10_000), Text: "0123456789", Size: 10_000})
	live := b.Begin(request)
	stalled := tail(t, b, request.RunID)
	rig.WriteFile(t, "", gate, "")
	log := live.Wait().Succeeded()
	equal(t, "the text's length", len(log.Text()), rig.Size(30_000_000, 100_000_000))
	expectBoundedMemory(t, b)
	if n, err := io.Copy(io.Discard, stalled); err != nil || n < int64(len(log.Raw)) {
		t.Errorf("the stalled reader went on to get %d bytes: %v", n, err)
	}
}

func TestDroppedTailsAreReleased(t *testing.T) {
	rig.NeedRoot(t)
	b := withStandIn(t)
	request := does(say("hi"), step{Do: standin.Sleep, Millis: 600_000})
	b.Begin(request).Until(event.TextMessageEnd)
	baseline := b.Descriptors()
	var tails []net.Conn
	for range 200 {
		tails = append(tails, tail(t, b, request.RunID))
	}
	if b.Descriptors() < baseline+200 {
		t.Fatal("the tails are not open")
	}
	for _, conn := range tails {
		conn.Close()
	}
	// Each tail's goroutine holds the journal open, so this counts those too.
	rig.Eventually(t, "the descriptors are closed", func() bool { return b.Descriptors() <= baseline })
	record, err := b.Client.Record(t.Context(), request.RunID)
	rig.Check(t, err)
	equal(t, "the run's status", record.Status, event.Running)
}

func TestACrashedBerthdEndsItsRunsOnRestart(t *testing.T) {
	b := withStandIn(t)
	finished := does(say("whole"))
	before := b.Run(inThread("finished", finished))
	request := does(escapees, step{Do: standin.OpenTool}, step{Do: standin.Begin, Pieces: []string{" "}}, hang)
	live := b.Begin(request)
	orphans := pids(t, live.Until(event.TextMessageContent).Delta)
	live.Until(event.TextMessageContent)
	b.Stop(syscall.SIGKILL)
	journals, _ := filepath.Glob(filepath.Join(b.Dir, "state/runs", request.RunID[:8]+"*"))
	file, err := os.OpenFile(journals[0], os.O_WRONLY|os.O_APPEND, 0)
	rig.Check(t, err)
	fmt.Fprint(file, `{"type":"TEXT_MESSAGE_CONTENT","delta":"torn`)
	file.Close()

	b.Start(t)
	expectGone(t, orphans)
	log := live.Wait().Failed(event.RunnerCrashed, "stopped without warning")
	lacks(t, "the run", log.Raw, "torn")
	equal(t, "the finished run", b.Replay(finished.RunID).Raw, before.Raw)
	equal(t, "the run after another restart", b.Restart(t).Run(request).Raw, log.Raw)
	contains(t, "the next run's arguments", fmt.Sprint(description(t, b.Run(does(describe))).Args), "--resume=")
}

func TestRetentionAndTheRunLimit(t *testing.T) {
	b := withStandIn(t, vars{"BERTH_JOURNAL_KEPT_RUNS": "3", "BERTH_JOURNAL_RUN_MIB": "1"})
	var ids []string
	for range 5 {
		request := does(say("hi"))
		b.Run(request)
		ids = append(ids, request.RunID)
	}
	b.Restart(t)
	expectRefusal(t, b, "GET", "/runs/"+ids[1], nil, 404, "run_not_found", "retention")
	b.Replay(ids[2]).Succeeded()
	files, _ := os.ReadDir(filepath.Join(b.Dir, "state/runs"))
	equal(t, "the files kept", len(files), 3)

	endless := b.Run(does(step{Do: standin.Flood, Count: 1 << 40, Text: "x", Size: 100})).Failed(event.JournalFailed, "limit of 1 MiB")
	if len(endless.Raw) > 3<<20 {
		t.Errorf("the journal grew to %d bytes", len(endless.Raw))
	}
}

func TestAFullDiskEndsTheRunAndLosesNoEvent(t *testing.T) {
	rig.NeedRoot(t)
	disk := rig.SmallDisk(t, 1<<20)
	b := measured(t)
	b.Env["BERTH_STATE_DIR"] = disk
	request := does(step{Do: standin.Flood, Count: 1 << 40, Text: "x", Size: 100})
	log := b.Restart(t).Run(request).Failed(event.JournalFailed, "no space left")
	equal(t, "the replay", b.Replay(request.RunID).Raw, log.Raw)
	expectBoundedMemory(t, b)
	expectRefusal(t, b, "POST", "/run", body(t, does()), 507, "disk_full", "no space left")
	b.Restart(t).Replay(request.RunID).Failed(event.RunnerCrashed, "")
}
