//go:build slow

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
)

const inputLimit = 16 << 20

func withStandIn(t *testing.T) (u *rig.User, run []string) {
	u = newUser(t)
	u.Env = append(u.Env, "PATH="+rig.StandInAgent(), "ANTHROPIC_API_KEY="+rig.ModelKey)
	return u, []string{"run", "--host", "--yes"}
}

func TestSlowLimitsOfInput(t *testing.T) {
	u, run := withStandIn(t)
	script := standin.Script(standin.Step{Do: standin.Say, Pieces: []string{"taken"}}) + "\n"
	for size, code := range map[int]int{inputLimit: 0, inputLimit + 1: 2, 16 * inputLimit: 2} {
		want := map[int]string{0: "taken", 2: "limit of 16 MiB"}[code]
		prompted := u.Command(append(run, "-")...)
		prompted.Stdin = strings.NewReader(script + strings.Repeat("x", size-len(script)))
		stdout, stderr := rig.Finish(t, prompted, code)
		rig.Expect(t, stdout+stderr, want)
	}
}

func TestSlowLimitOfACommandToolsOutput(t *testing.T) {
	u, run := withStandIn(t)
	for command, want := range map[string]string{"yes | head -c 16777216": `"bytes":16777215`, "yes | head -c 16777217": "limit of 16 MiB", "yes": "limit of 16 MiB"} {
		rig.WriteFile(t, u.Project, "berth.yaml", fmt.Sprintf("tools: [{name: fill, command: %q}]", command))
		events, _ := u.Berth(0, append(run, "--json", standin.Script(standin.Step{Do: standin.Call, Text: "fill"}))...)
		rig.Expect(t, events, want)
	}
}

func TestSlowLimitOfAnMCPServersStart(t *testing.T) {
	u, run := withStandIn(t)
	u.Patience += 2 * time.Minute
	rig.WriteFile(t, u.Project, "berth.yaml", "mcpServers: {silent: {command: sleep, args: ['600']}}")
	_, notes := u.Berth(2, append(run, "go")...)
	rig.Expect(t, notes, "mcpServers.silent: .*2m")
}
