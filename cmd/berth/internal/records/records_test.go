package records_test

import (
	"strings"
	"testing"

	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/rig"
)

func TestTheLatestHistoryIsKept(t *testing.T) {
	const limit = 4 << 20
	for size, kept := range map[int]int{limit - 2: 3, limit - 1: 2, 4 * limit: 1} {
		thread := &records.Thread{Dir: t.TempDir(), Unanswered: "run"}
		thread.Messages = []harness.Message{harness.UserMessage("a"), harness.UserMessage(strings.Repeat("x", size))}
		if rig.Check(t, thread.Answer("run", "b")); len(thread.Messages) != kept {
			t.Errorf("with a prompt of %d bytes, %d messages are kept", size, len(thread.Messages))
		}
	}
}
