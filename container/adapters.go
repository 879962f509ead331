package container

import (
	"path/filepath"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/acp"
	"github.com/berth-run/berth/harness/claude"
)

// Adapters returns the harnesses that berthd can drive: the built-in ones, and the ACP agents
// that are declared in configDir/agents.
func Adapters(configDir string) ([]harness.Adapter, error) {
	builtIn := []harness.Adapter{
		claude.Adapter{},
	}
	return acp.Load(filepath.Join(configDir, "agents"), append(builtIn, acp.BuiltIn()...))
}
