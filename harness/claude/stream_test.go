package claude_test

import (
	"testing"

	"github.com/berth-run/berth/harness/claude"
	"github.com/berth-run/berth/internal/test/replay"
)

func TestARecordedTurn(t *testing.T) { replay.Contract(t, claude.Adapter{}) }

func FuzzClaudeStream(f *testing.F) { replay.Fuzz(f, claude.Adapter{}, `"success"`) }
