package rules_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/berth-run/berth/internal/test/rig"
)

const module = "github.com/berth-run/berth"

func list(t *testing.T, args ...string) []string {
	command := exec.Command("go", append([]string{"list"}, args...)...)
	command.Dir = rig.Checkout()
	output, err := command.Output()
	rig.Check(t, err)
	paths := strings.NewReplacer(module+"/", "./", module, "./source") // the root package holds the source of images
	return strings.Split(strings.TrimSpace(paths.Replace(string(output))), "\n")
}

func isTestCode(path string) bool {
	return strings.HasPrefix(path, "./internal/test/")
}

func TestImportsPointDown(t *testing.T) {
	layers := []string{"cmd", "source", "container", "harness", "toolexec", "internal"}
	layer := func(path string) int { return slices.Index(layers, strings.Split(path, "/")[1]) }
	for _, line := range list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		if layer(paths[0]) < 0 {
			t.Errorf("%s is in no layer", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, "./") && !isTestCode(paths[0]) && (layer(imported) < layer(paths[0]) || isTestCode(imported)) {
				t.Errorf("%s imports %s", paths[0], imported)
			}
		}
	}
}

func TestBerthdLinksOnlyWhatItNeeds(t *testing.T) {
	linked := list(t, "-deps", "./cmd/berthd")
	if !slices.Contains(linked, "./harness/claude") {
		t.Fatalf("the list is not berthd's: %v", linked)
	}
	for _, path := range linked {
		for _, unwanted := range []string{"./harness/scripted", "./container/client", "./container/docker", "./cmd/berth/", "github.com/moby/moby", "kong", "yaml", "x/term"} {
			if strings.Contains(path, unwanted) {
				t.Errorf("berthd links %s", path)
			}
		}
	}
}
