package codex_test

import (
	"testing"

	"github.com/berth-run/berth/harness/codex"
	"github.com/berth-run/berth/internal/test/replay"
)

func TestARecordedTurn(t *testing.T) { replay.Contract(t, codex.Adapter{}) }

func FuzzCodexStream(f *testing.F) { replay.Fuzz(f, codex.Adapter{}, `"completed"`) }
