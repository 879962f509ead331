package journal_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-run/berth/harness/emit"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/test/rig"
)

// act makes the calls on a Writer that each byte stands for, in any order that an adapter could.
func act(w *emit.Writer, calls []byte) {
	spans := []*emit.Span{nil}
	var subagent *emit.Span
	for _, call := range calls[:min(len(calls), 64)] {
		span := spans[int(call>>4)%len(spans)]
		id := string('a' + rune(call>>6))
		[]func(){
			func() { spans = append(spans, w.StartText(subagent)) },
			func() { spans = append(spans, w.StartReasoning(subagent)) },
			func() { spans = append(spans, w.StartCall(emit.Call{ID: id, Name: "tool"}, subagent)) },
			func() { spans = append(spans, w.StartStep(id)) },
			func() {
				subagent = w.StartSubagent(id, "helper", "")
				spans = append(spans, subagent)
			},
			func() { subagent = nil },
			func() { span.Delta("한\n\"") },
			span.Close,
			span.Interrupt,
			func() { span.Result(emit.Whole("done"), false) },
			func() { w.Notice("note", id) },
		}[call&15%11]()
	}
}

// FuzzRecovery cuts a journal anywhere and adds what a crash can leave. What is recovered must be a
// valid run that keeps every whole event, agrees with its record, and is not repaired twice.
func FuzzRecovery(f *testing.F) {
	judge := rig.NewJudge(f)
	calls := []byte{0, 0x16, 1, 0x26, 2, 0x36, 0x37, 4, 0, 2, 0x39, 5, 3, 10, 0x17}
	for _, cut := range []uint16{0, 30, 90, 200, 700, 1500, 60000} {
		f.Add(calls, cut, []byte{})
		f.Add(calls, cut, []byte("\x00\x00\n\x00"))
	}
	f.Add(calls, uint16(200), []byte(`","delta":"a"}`+"\n"+`{"type":"RUN_FINISHED","runId":"run","threadId":"thread"}`+"\n"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, calls []byte, cut uint16, debris []byte) {
		rig.Check(t, os.RemoveAll(dir))
		record(t, open(t, dir, roomy), "run", func(w *emit.Writer) { act(w, calls) })
		paths, _ := filepath.Glob(dir + "/*.ndjson")
		whole, err := os.ReadFile(paths[0])
		rig.Check(t, err)
		headerBytes := bytes.IndexByte(whole, '\n') + 1
		judge.Check(t, string(whole[headerBytes:]))
		left := whole[:min(headerBytes+int(cut), len(whole))]
		kept := string(left[headerBytes : bytes.LastIndexByte(left, '\n')+1])
		if len(debris) > 0 {
			// Blocks that were never written read as zeros, so debris cannot complete the torn line.
			left = slices.Concat(left, []byte{0}, debris)
		}
		rig.Check(t, os.WriteFile(paths[0], left, 0o600))

		store := open(t, dir, roomy)
		log := judge.Check(t, read(t, store, "run", -1))
		if !strings.HasPrefix(log.Raw, kept) {
			t.Fatalf("%s\nlost some of\n%s", log.Raw, kept)
		}
		if len(kept) < len(whole)-headerBytes {
			log.Failed(event.RunnerCrashed, "without warning")
		}
		j, err := store.Get("run")
		rig.Check(t, err)
		if got := j.Record(); got.Status != log.Final().Status() || got.LastSeq != int64(len(log.Events)-1) {
			t.Fatalf("the record is %+v for\n%s", got, log.Raw)
		}
		lastSeq := int(cut) % len(log.Events)
		again := read(t, open(t, dir, roomy), "run", int64(lastSeq))
		want := strings.SplitAfterN(log.Raw, "\n", lastSeq+2)[lastSeq+1]
		if again != want {
			t.Fatalf("after another restart, event %d is followed by\n%s\nand not\n%s", lastSeq, again, want)
		}
	})
}
