package container

import (
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/claude"
	"github.com/berth-run/berth/harness/codex"
)

// Adapters returns the harnesses that berthd can drive.
func Adapters(_ string) ([]harness.Adapter, error) {
	return []harness.Adapter{
		claude.Adapter{},
		codex.Adapter{},
	}, nil
}
