package harness_test

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/acp"
	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/harness/claude"
	"github.com/berth-run/berth/harness/codex"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/policy"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/toolexec"
)

func TestMain(m *testing.M) { rig.Isolated(rig.Needs{}, m.Run) }

var adapters = append(acp.BuiltIn(), claude.Adapter{}, codex.Adapter{})

func FuzzClaudeStream(f *testing.F)   { fuzzStream(f, "claude-code", `"success"`) }
func FuzzCodexStream(f *testing.F)    { fuzzStream(f, "codex", `"completed"`) }
func FuzzOpenCodeStream(f *testing.F) { fuzzStream(f, "opencode", `"end_turn"`) }
func FuzzGrokStream(f *testing.F)     { fuzzStream(f, "grok-build", `"end_turn"`) }
func FuzzGeminiStream(f *testing.F)   { fuzzStream(f, "gemini", `"end_turn"`) }

// fuzzStream checks that, whatever an agent prints, its run is valid AG-UI, holds no secret,
// succeeds only on the agent's word, and does not depend on how the output is cut into reads.
func fuzzStream(f *testing.F, name, success string) {
	workdir := f.TempDir()
	stateDir := f.TempDir()
	judge := rig.NewJudge(f)
	adapter := adapters[slices.IndexFunc(adapters, func(a harness.Adapter) bool { return a.Info().Name == name })]
	play := func(t testing.TB, output io.Reader, asks bool, steerAt, interruptAt uint8) (*rig.Log, []string) {
		config := &harness.SessionConfig{
			Model: "openai/m", Workdir: workdir, StateDir: stateDir, Env: map[string]string{}, Policy: &policy.Policy{Default: policy.Deny},
			Tools: []toolexec.Descriptor{{Name: "echo"}}, Bridge: &toolexec.Endpoint{URL: "http://127.0.0.1:1/"}, Broker: &broker.Route{},
		}
		if asks {
			config.Policy.Default = policy.Ask
		}
		events, sent, err := harness.Replay{Adapter: adapter, Config: config, Secret: rig.Secret, SteerAt: int(steerAt), InterruptAt: int(interruptAt)}.Play(output)
		rig.Check(t, err)
		return judge.Check(t, events), sent
	}
	turn, err := os.ReadFile("testdata/streams/" + name + ".jsonl")
	rig.Check(f, err)
	whole, _ := play(f, strings.NewReader(string(turn)), true, 0, 0)
	whole.Succeeded().Said("hello there")
	f.Add(string(turn), []byte{}, true, uint8(0), uint8(0))
	f.Add(string(turn), []byte{1, 9, 0, 12, 3, 10, 4, 14, 7, 7, 5, 20}, false, uint8(9), uint8(14))

	f.Fuzz(func(t *testing.T, output string, edits []byte, asks bool, steerAt, interruptAt uint8) {
		output = rig.Edit(output, edits)
		log, sent := play(t, strings.NewReader(output), asks, steerAt, interruptAt)
		switch final := log.Final(); {
		case strings.Contains(log.Raw, rig.Secret):
			t.Fatalf("the secret is in:\n%s", log.Raw)
		case final.Code == event.Internal:
			t.Fatalf("%s, after:\n%s", final.Message, output)
		case final.Status() == event.Completed && !strings.Contains(output, success) && !strings.Contains(output, `\u00`):
			t.Fatalf("the run succeeded after:\n%s", output)
		}
		for _, line := range sent {
			if !jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true)) || strings.Count(line, "\n") != 1 {
				t.Fatalf("the agent was sent %q", line)
			}
		}
		// Small reads reuse the buffer at once, which shows a string that was kept without a copy.
		slowLog, slowSent := play(t, smallReads{strings.NewReader(output)}, asks, steerAt, interruptAt)
		if got, want := unordered(slowLog, slowSent), unordered(log, sent); !slices.Equal(got, want) {
			t.Fatalf("small reads give:\n%s\nand one read gives:\n%s", without(got, want), without(want, got))
		}
	})
}

// unordered returns a run's lines without what differs each time: the digits of times and random
// ids, and any order that comes from ranging over a map.
func unordered(log *rig.Log, sent []string) []string {
	lines := slices.Collect(strings.Lines(log.Raw))
	for _, line := range sent {
		characters := []byte(line)
		slices.Sort(characters)
		lines = append(lines, string(characters))
	}
	for i, line := range lines {
		lines[i] = strings.Map(func(r rune) rune {
			if '0' <= r && r <= '9' || 'a' <= r && r <= 'f' {
				return -1
			}
			return r
		}, line)
	}
	slices.Sort(lines)
	return lines
}

type smallReads struct{ io.Reader }

func (s smallReads) Read(p []byte) (int, error) { return s.Reader.Read(p[:min(len(p), 41)]) }

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
