package acp_test

import (
	"slices"
	"testing"

	"github.com/berth-run/berth/harness/acp"
	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/internal/test/replay"
)

func builtIn(name string) adapter.Adapter {
	all := acp.BuiltIn()
	return all[slices.IndexFunc(all, func(a adapter.Adapter) bool { return a.Info().Name == name })]
}

func TestARecordedTurn(t *testing.T) {
	for _, tested := range acp.BuiltIn() {
		t.Run(tested.Info().Name, func(t *testing.T) { replay.Contract(t, tested) })
	}
}

func FuzzOpenCodeStream(f *testing.F) { replay.Fuzz(f, builtIn("opencode"), `"end_turn"`) }
func FuzzGrokStream(f *testing.F)     { replay.Fuzz(f, builtIn("grok-build"), `"end_turn"`) }
func FuzzGeminiStream(f *testing.F)   { replay.Fuzz(f, builtIn("gemini"), `"end_turn"`) }
