package main

import (
	"fmt"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/render"
)

// A level says how a check went. A warning does not fail the command.
type level string

const (
	levelOK      level = "ok"
	levelWarning level = "warning"
	levelFailed  level = "failed"
)

// findings prints the results of checks as they come.
type findings struct {
	json   bool
	failed bool
}

func (f *findings) add(result level, subject, detail, fix string) {
	f.failed = f.failed || result == levelFailed
	if f.json {
		printJSON(map[string]any{"check": subject, "status": result, "detail": detail, "fix": fix})
		return
	}
	mark := map[level]string{levelOK: "✓", levelWarning: "!", levelFailed: "✗"}[result]
	text := fmt.Sprintf("%s %-12s %s", mark, subject, detail)
	if fix != "" {
		text += "\nFix: " + fix
	}
	fmt.Println(strings.ReplaceAll(render.Inert(text), "\n", "\n"+strings.Repeat(" ", 15)))
}

func (f *findings) outcome() error {
	if f.failed {
		return exitFailed
	}
	return nil
}

const sameUserWeakness = "agents run as berthd's own user, so they can read journals, signal berthd, and read the environment of that user's other processes"
