package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
)

func throughCLI(deltas int) []float64 {
	home := openDir()
	project := openDir()
	defer os.RemoveAll(home)
	defer os.RemoveAll(project)
	command := exec.Command(rig.Program("berth"), "run", "--host", "--yes", "--json", standin.Script(flood(deltas)))
	command.Env = proc.Environ(agentEnv(home))
	command.Dir = project
	return []float64{captureOutput(command, bareEvents, roomy()).saying(strings.Repeat(word, deltas))}
}

// helloScript writes a script in which the model answers "hello" at once.
func helloScript(dir string) string {
	path := filepath.Join(dir, "script.yaml")
	check(os.WriteFile(path, []byte("turns: [{steps: [{say: hello}]}]"), 0o644))
	return path
}

func dockerMeasures(func(func())) []measure {
	rows := []string{"`berth run` in a checkout of %s files", "`berth run` again in that thread, %s files"}
	return []measure{atBothSizes(50, onDocker, rows...), atBothSizes(usualFiles, onDocker, rows...)}
}

// onDocker times real Claude Code from the command to its first text, in a new thread and again.
func onDocker(files int) []float64 {
	home := openDir()
	project := newCheckout(files)
	thread := uuid.NewString()
	defer os.RemoveAll(home)
	defer os.RemoveAll(project)
	berth := func(args ...string) *capture {
		command := exec.Command(os.Getenv("BERTH_PROGRAM"), args...)
		command.Dir = project
		command.Env = []string{"PATH=" + os.Getenv("PATH"), "DOCKER_HOST=" + os.Getenv("DOCKER_HOST"), "HOME=" + home, "TMPDIR=" + home}
		return captureOutput(command, bareEvents, nil)
	}
	run := func() float64 {
		return berth("run", "--json", "--image", rig.WorkerImage, "--thread", thread, "--script", helloScript(home), "hello").firstText()
	}
	first := run()
	defer berth("stop", thread)
	return []float64{first, run()}
}
