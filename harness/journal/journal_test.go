package journal_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-run/berth/harness/emit"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/journal"
	"github.com/berth-run/berth/internal/test/rig"
)

func TestMain(m *testing.M) { rig.Isolated(rig.Needs{}, m.Run) }

var roomy = journal.Limits{RunBytes: 1 << 30, KeptRuns: 100, KeptBytes: 1 << 30}

func open(t *testing.T, dir string, limits journal.Limits) *journal.Store {
	t.Helper()
	store, err := journal.Open(dir, limits)
	rig.Check(t, err)
	return store
}

func record(t *testing.T, store *journal.Store, runID string, write func(*emit.Writer)) *journal.Journal {
	t.Helper()
	j, err := store.Create(runID, "thread")
	rig.Check(t, err)
	w := emit.NewWriter(j, nil, runID, "thread")
	w.Start()
	write(w)
	w.End(emit.Ending{})
	return j
}

func drain(t *testing.T, reader *journal.Reader) string {
	t.Helper()
	defer reader.Close()
	var all strings.Builder
	for buffer := make([]byte, 4099); ; {
		chunk, err := reader.Next(buffer)
		if errors.Is(err, io.EOF) {
			return all.String()
		}
		rig.Check(t, err)
		all.Write(chunk)
	}
}

func read(t *testing.T, store *journal.Store, runID string, lastSeq int64) string {
	t.Helper()
	j, err := store.Get(runID)
	rig.Check(t, err)
	reader, err := j.Follow(lastSeq)
	rig.Check(t, err)
	return drain(t, reader)
}

func TestEveryCursorBeforeAndAfterReopening(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir, roomy)
	written := record(t, store, "run", func(w *emit.Writer) {
		text := w.StartText(nil)
		for i := range 100 {
			text.Delta(strings.Repeat("x", i*i*2+1))
		}
	})
	lines := strings.SplitAfter(read(t, store, "run", -1), "\n")
	reopened := open(t, dir, roomy)
	for _, store := range []*journal.Store{store, reopened} {
		for cursor := -1; cursor < len(lines)-1; cursor++ {
			if read(t, store, "run", int64(cursor)) != strings.Join(lines[cursor+1:], "") {
				t.Fatalf("cursor %d gives other lines", cursor)
			}
		}
	}
	if loaded, _ := reopened.Get("run"); loaded.Record().LastSeq != 103 || loaded.Record().FinishedAt != written.Record().FinishedAt {
		t.Errorf("the record was %+v, and is %+v", written.Record(), loaded.Record())
	}
}

func TestASubagentNamesTheOneThatStartedIt(t *testing.T) {
	store := open(t, t.TempDir(), roomy)
	record(t, store, "run", func(w *emit.Writer) {
		w.StartCall(emit.Call{ID: "c", Name: "Agent"}, w.StartSubagent("", "outer", ""))
		w.StartSubagent("c", "inner", "")
		w.End(emit.Ending{})
	})
	log := rig.NewLog(t, read(t, store, "run", -1))
	rig.Expect(t, log.Raw, `"name":"inner".*"parentSubagentRunId":"`+log.Of(event.SubagentStarted)[0].SubagentRunID)
}

func TestACrashAtAnyPointLeavesAValidRun(t *testing.T) {
	dir := t.TempDir()
	record(t, open(t, dir, roomy), "run", func(w *emit.Writer) {
		step := w.StartStep("setup")
		step.Close()
		call := w.StartCall(emit.Call{ID: "c", Name: "Agent"}, nil)
		call.Close()
		subagent := w.StartSubagent("c", "helper", "")
		thought := w.StartReasoning(subagent)
		thought.Delta("hm")
		thought.Close()
		w.StartCall(emit.Call{ID: "d", Name: "Bash"}, subagent).Result(emit.Whole("ok"), false)
		w.StartText(subagent).Delta("한글")
	})
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	whole, err := os.ReadFile(files[0])
	rig.Check(t, err)
	header := strings.IndexByte(string(whole), '\n') + 1
	for size := header; size < len(whole); size++ {
		if whole[size-1] != '\n' && whole[size] != '\n' && size%37 != 0 {
			continue
		}
		rig.Check(t, os.WriteFile(files[0], whole[:size], 0o600))
		served := read(t, open(t, dir, roomy), "run", -1)
		rig.NewLog(t, served).Failed(event.RunnerCrashed, "")
		if kept := string(whole[header : strings.LastIndexByte(string(whole[:size]), '\n')+1]); !strings.HasPrefix(served, kept) {
			t.Fatalf("cut at %d: whole events were lost", size)
		}
		if again := read(t, open(t, dir, roomy), "run", -1); again != served {
			t.Fatalf("cut at %d: the repair did not last", size)
		}
	}
}

// The names and lines here are what format 1 wrote. They must open in every later release.
func TestFormat1Opens(t *testing.T) {
	const events = `{"type":"RUN_STARTED","runId":"org/42","threadId":"t","timestamp":1000}
{"type":"RUN_ERROR","message":"late","code":"timeout","usage":[],"timestamp":2000}
`
	dir := t.TempDir()
	rig.WriteFile(t, dir, "org-42-8e91c521f5f0a844c807a4bb.ndjson", `{"berthJournal":1,"runId":"org/42","threadId":"t","startedAt":999}`+"\n"+events)
	rig.WriteFile(t, dir, "org-42-8e91c521f5f0a844c807a4bb.content/1", "whole")
	store := open(t, dir, roomy)
	if got := read(t, store, "org/42", -1); got != events {
		t.Errorf("got %s", got)
	}
	j, _ := store.Get("org/42")
	if r := j.Record(); r.Status != event.Failed || r.StartedAt != 999 || r.FinishedAt != 2000 || r.LastSeq != 1 || r.Error.Code != event.Timeout {
		t.Errorf("the record is %+v", r)
	}
	content, err := j.OpenContent(1)
	rig.Check(t, err)
	content.Close()

	path := rig.WriteFile(t, dir, "org-42-8e91c521f5f0a844c807a4bb.ndjson", `{"berthJournal":2}`+"\nunknown")
	if _, err := open(t, dir, roomy).Get("org/42"); err == nil || !strings.Contains(err.Error(), "upgrade berthd") {
		t.Errorf("a later format gives %v", err)
	}
	if after, _ := os.ReadFile(path); !strings.HasSuffix(string(after), "unknown") {
		t.Error("a later format was rewritten")
	}
}

func TestRetentionCountsContentAndSparesLiveRunsAndReaders(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir, journal.Limits{RunBytes: 1 << 30, KeptRuns: 100, KeptBytes: 6 << 20})
	_, err := store.Create("live", "thread")
	rig.Check(t, err)
	big := func(w *emit.Writer) {
		w.StartCall(emit.Call{ID: "c"}, nil).Result(emit.Whole(strings.Repeat("x", 2<<20)), false)
	}
	reader, err := record(t, store, "old", big).Follow(-1)
	rig.Check(t, err)
	record(t, store, "new", big)
	for runID, want := range map[string]error{"old": journal.ErrNotFound, "new": nil, "live": nil} {
		if _, err := store.Get(runID); !errors.Is(err, want) {
			t.Errorf("%s: %v", runID, err)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "old*")); left != nil {
		t.Errorf("%v is left", left)
	}
	rig.NewLog(t, drain(t, reader)).Succeeded()
}
