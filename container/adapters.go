package container

import (
	"path/filepath"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/acp"
	"github.com/berth-run/berth/harness/claude"
	"github.com/berth-run/berth/harness/codex"
)

// Adapters returns the harnesses that berthd can drive: the built-in ones, and the ACP agents
// that are declared in configDir/agents.
func Adapters(configDir string) ([]harness.Adapter, error) {
	builtIn := append([]harness.Adapter{claude.Adapter{}, codex.Adapter{}}, acp.BuiltIn()...)
	return acp.Load(filepath.Join(configDir, "agents"), builtIn)
}
