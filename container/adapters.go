package container

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/berth-run/berth/harness/acp"
	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/claude"
	"github.com/berth-run/berth/harness/codex"
)

// Adapters returns the harnesses that berthd can drive: the built-in ones, more, and the ACP agents
// that are declared in configDir/agents.
func Adapters(configDir string, more ...adapter.Adapter) ([]adapter.Adapter, error) {
	compiledIn := append([]adapter.Adapter{claude.Adapter{}, codex.Adapter{}}, acp.BuiltIn()...)
	for _, added := range more {
		name := added.Info().Name
		if slices.ContainsFunc(compiledIn, func(other adapter.Adapter) bool { return other.Info().Name == name }) {
			return nil, fmt.Errorf("two harnesses are named %q", name)
		}
		compiledIn = append(compiledIn, added)
	}
	return acp.Load(filepath.Join(configDir, "agents"), compiledIn)
}
