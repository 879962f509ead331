package claude

import (
	"strings"

	"github.com/berth-run/berth/harness"
)

const officialMarketplace = "anthropics/claude-plugins-official"

// configure puts a resumed or new session's skills in the thread's configuration directory.
func configure(config *harness.SessionConfig) error {
	if len(config.Skills) == 0 && config.ResumeID == "" {
		return nil
	}
	return config.Files().LinkAll("skills", config.Skills)
}

// PluginCommands implements harness.PluginInstaller. A plugin is NAME, from the official
// marketplace, or NAME@SOURCE, where SOURCE is a marketplace's repository, URL or directory.
func (Adapter) PluginCommands(_ *harness.SessionConfig, plugin string) [][]string {
	name, source, _ := strings.Cut(plugin, "@")
	if source == "" || source == "claude-plugins-official" {
		source = officialMarketplace
	}
	return [][]string{{"plugin", "marketplace", "add", "--", source}, {"plugin", "install", "--", name}}
}
