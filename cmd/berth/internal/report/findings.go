package report

import (
	"fmt"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/exit"
	"github.com/berth-run/berth/cmd/berth/internal/terminal"
)

// A level says how a check went.
type level struct{ name, mark string }

// Findings prints the results of checks as they come.
type Findings struct {
	// JSON prints an object for each check.
	JSON bool

	failed bool
}

// OK reports a check that passed.
func (f *Findings) OK(subject, detail string) { f.print(level{"ok", "✓"}, subject, detail, "") }

// Warn reports a problem that does not fail the command. The fix may be empty.
func (f *Findings) Warn(subject, detail, fix string) {
	f.print(level{"warning", "!"}, subject, detail, fix)
}

// Fail reports a check that failed. The fix may be empty.
func (f *Findings) Fail(subject, detail, fix string) {
	f.failed = true
	f.print(level{"failed", "✗"}, subject, detail, fix)
}

func (f *Findings) print(result level, subject, detail, fix string) {
	if f.JSON {
		terminal.PrintJSON(map[string]any{"check": subject, "status": result.name, "detail": detail, "fix": fix})
		return
	}
	text := fmt.Sprintf("%s %-12s %s", result.mark, subject, detail)
	if fix != "" {
		text += "\nFix: " + fix
	}
	terminal.Print(strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", 15)))
}

// Outcome returns exit.Failed if a check has failed.
func (f *Findings) Outcome() error {
	if f.failed {
		return exit.Failed
	}
	return nil
}
