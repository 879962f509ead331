package codex

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/berth-run/berth/harness/adapter"
)

// processSettings are those that apply before there is a thread. The rest go over standard input.
const processSettings = `check_for_update_on_startup = false
sandbox_mode = "danger-full-access"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
`

// leftovers are settings in CODEX_HOME that an earlier session may have written. They could
// run or allow a command in this one.
var leftovers = []string{".env", ".tmp/marketplaces", "agents", "hooks.json", "rules"}

// prepareHome readies CODEX_HOME. The agent may have planted links there, so nothing uses a plain path.
func prepareHome(config *adapter.SessionConfig) error {
	home, err := os.OpenRoot(config.StateDir)
	if err != nil {
		return err
	}
	defer home.Close()
	for _, name := range slices.Concat(leftovers, staleIndex(home), []string{placeLink}) {
		err = errors.Join(err, home.RemoveAll(name))
	}
	if err != nil {
		return err
	}
	files := config.Files
	return errors.Join(files.Write("config.toml", []byte(processSettings)), files.LinkAll("skills", config.Skills),
		home.Symlink(config.StateDir, placeLink))
}

// placeLink records where CODEX_HOME was at the latest launch.
const placeLink = "berth-place"

// staleIndex returns the files of Codex's index of sessions if CODEX_HOME has been moved or
// copied. The index holds absolute paths, and Codex rebuilds it when it is missing.
func staleIndex(home *os.Root) []string {
	if place, _ := home.Readlink(placeLink); place == home.Name() {
		return nil
	}
	index, _ := fs.Glob(home.FS(), "state_*.sqlite*") // the pattern is valid
	return index
}
