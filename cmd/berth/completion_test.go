package main

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/berth-run/berth/internal/test/rig"
)

func TestShellsComplete(t *testing.T) {
	t.Parallel()
	setUps := [][3]string{
		{"bash", "--norc", "source <(berth completion bash)"},
		{"zsh", "--no-rcs", "bindkey -e; autoload compinit; compinit -u; source <(berth completion zsh)"},
		{"fish", "--no-config", "berth completion fish | source"},
	}
	for _, setUp := range setUps[:rig.Size(1, len(setUps))] {
		t.Run(setUp[0], func(t *testing.T) {
			u := rig.NewUser(t)
			rig.WriteFile(t, u.Project, "chart", "")
			shell := u.Command()
			var err error
			shell.Path, err = exec.LookPath(setUp[0])
			rig.Check(t, err)
			shell.Args = []string{setUp[0], setUp[1], "-i"}
			shell.Env = append(shell.Env, "TERM=xterm", "PATH="+filepath.Dir(rig.Program("berth"))+":"+rig.SystemPath)
			screen := u.Show(shell)
			screen.Answer("", setUp[2]+"; printf '%s!' ready\n")
			screen.Answer("ready!", "")
			for typed, want := range map[string]string{
				"con": "conformance", "image ch": "image check", "run --ha": "run --harness", "run --harness cl": "run --harness claude-code",
				"run --config ch": "run --config chart", "bert": "bert",
			} {
				// The completed line becomes the arguments of printf.
				screen.Answer("", "berth "+typed+"\t\x01printf '%s ' \x05; printf '%s!' shown\n")
				rig.Expect(t, screen.Answer("shown!", ""), "berth "+want+" (\x1b[^ ]*)?shown!$")
			}
			screen.Answer("", "exit\n")
			screen.Finish(0)
		})
	}
}
