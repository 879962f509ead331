package docker_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-run/berth/internal/test/rig"
)

// These tests build the shipped Dockerfile and use the berth command, on a real engine.

func TestMain(m *testing.M) {
	rig.Isolated(rig.Needs{Programs: []string{"./cmd/berth"}, Docker: true}, m.Run)
}

// testImage is the default variant in the slow suite, and otherwise has Claude Code alone. Its name
// leaves a user's own berth:default alone.
const testImage = "berth-rig:default"

const buildTimeout = 10 * time.Minute

var (
	mirror = sync.OnceValues(func() ([]string, error) {
		if rig.Thorough {
			return rig.Mirror()
		}
		return nil, rig.BuildQuickImage(filepath.Dir(rig.ReleaseBerthd()), testImage)
	})
	buildImage sync.Once
)

// newUser returns a user of the engine, for whom the test image has been built.
func newUser(t *testing.T) *rig.User {
	t.Helper()
	rig.NeedDocker(t)
	t.Parallel()
	args, err := mirror()
	rig.Check(t, err)
	host, err := rig.Docker("context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
	rig.Check(t, err)
	u := rig.NewUser(t)
	u.Env = append(u.Env, "DOCKER_HOST="+host, "BERTH_BUILD_ARGS="+strings.Join(args, " "))
	if rig.Thorough {
		buildImage.Do(func() { build(u, "default", testImage) })
	}
	t.Cleanup(func() {
		for _, id := range containersOf(t, u) {
			_, _ = rig.Docker("rm", "--force", id)
		}
	})
	return u
}

func build(u *rig.User, variant, tag string) {
	slow := *u
	slow.Patience = buildTimeout
	slow.Berth(0, "image", "build", variant, "--tag", tag)
}

func first(stdout, _ string) string { return stdout }

func docker(t *testing.T, args ...string) string {
	t.Helper()
	output, err := rig.Docker(args...)
	rig.Check(t, err)
	return output
}

func containersOf(t *testing.T, u *rig.User) []string {
	return strings.Fields(docker(t, "ps", "--all", "--quiet", "--filter", "label=run.berth.project="+u.Project))
}

func expectContainers(t *testing.T, u *rig.User, want int) {
	t.Helper()
	if got := containersOf(t, u); len(got) != want {
		t.Errorf("the project has the containers %v, want %d", got, want)
	}
}

// running returns the arguments of a run in the test image whose agent runs one command.
func running(u *rig.User, command string, more ...string) []string {
	script := fmt.Sprintf(`turns: [{steps: [{run: %q}, {say: "{{result}}"}]}]`, command)
	return u.Scripted(script, append(append([]string{"--image", testImage}, more...), "go")...)
}

// derive builds an image from a Dockerfile that needs no context.
func derive(t *testing.T, dockerfile string) string {
	t.Helper()
	tag := fmt.Sprint("berth-rig:", time.Now().UnixNano())
	command := exec.Command("docker", "build", "--force-rm", "--tag", tag, "-")
	command.Stdin = strings.NewReader(dockerfile)
	command.Env = append(os.Environ(), "DOCKER_BUILDKIT=0")
	rig.Finish(t, command, 0)
	t.Cleanup(func() { _, _ = rig.Docker("rmi", tag) })
	return tag
}
