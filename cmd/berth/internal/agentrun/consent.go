package agentrun

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/cmd/berth/internal/terminal"
	"github.com/berth-run/berth/internal/proc"
)

// confirm says what --host means, and asks before a berth.yaml that came with the project runs
// anything on this machine. It asks again whenever that part of the file changes.
func (r *Run) confirm() error {
	if r.NoContainer {
		terminal.Sayf("No container: the agent runs on this machine as %s, in %s.", proc.CurrentUser().Name, r.record.Workdir)
	}
	if r.Yes {
		return nil
	}
	if r.NoContainer && r.User == nil {
		return errors.New("--host asks before the agent acts, and there is no terminal to ask on: " +
			"add --yes to let it loose on this machine")
	}
	grants := r.settings.Grants(r.NoContainer)
	question := r.settings.Path + "\n" + strings.Join(grants, "\n")
	if len(grants) == 0 || r.Config != "" || records.Trusted(question) {
		return nil
	}
	if r.User == nil {
		return fmt.Errorf("%s\nThere is no terminal to ask on: add --yes to trust it", question)
	}
	if answer := r.User.Ask(context.Background(), question+"\nTrust it? [y/N]"); answer != "y" {
		return errors.New("nothing was run")
	}
	return records.Trust(question)
}
