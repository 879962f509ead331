package claude

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/event"
)

const officialMarketplace = "anthropics/claude-plugins-official"

// configure puts a resumed or new session's skills in the thread's configuration directory.
func configure(config *adapter.SessionConfig) error {
	if len(config.Skills) == 0 && config.ResumeID == "" {
		return nil
	}
	for _, dir := range config.Skills {
		// The CLI takes such a skill for a plugin, and starts its language servers.
		manifest := filepath.Join(dir, ".claude-plugin")
		if _, err := os.Lstat(manifest); err == nil && config.Policy != nil {
			return event.Failf(event.WorkspaceFailed, "claude-code cannot be held to a policy here: %s makes a skill a plugin, "+
				"which can run code unasked. Remove it in a set-up step, or name the plugin in workspace.plugins", manifest)
		}
	}
	return config.Files.LinkAll("skills", config.Skills)
}

// PluginCommands implements adapter.PluginInstaller. A plugin is NAME, from the official
// marketplace, or NAME@SOURCE, where SOURCE is a marketplace's repository, URL or directory.
func (Adapter) PluginCommands(_ *adapter.SessionConfig, plugin string) [][]string {
	name, source, _ := strings.Cut(plugin, "@")
	if source == "" || source == "claude-plugins-official" {
		source = officialMarketplace
	}
	return [][]string{{"plugin", "marketplace", "add", "--", source}, {"plugin", "install", "--", name}}
}
