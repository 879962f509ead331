package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
)

func TestMain(m *testing.M) {
	needs := rig.Needs{Programs: []string{"./cmd/berthd"}}
	for _, adapter := range builtIn() {
		needs.Agents = append(needs.Agents, adapter.Info().Program)
	}
	rig.Isolated(needs, m.Run)
}

type (
	step = standin.Step
	vars = map[string]string
)

// withStandIn starts a berthd whose claude is the stand-in.
func withStandIn(t *testing.T, more ...vars) *rig.Berthd {
	t.Helper()
	t.Parallel()
	env := vars{"PATH": rig.StandInAgent()}
	for _, m := range more {
		maps.Copy(env, m)
	}
	return rig.StartBerthd(t, env)
}

// measured is withStandIn for tests of memory, which the race detector would inflate.
func measured(t *testing.T) *rig.Berthd {
	t.Helper()
	t.Parallel()
	return (&rig.Berthd{Program: rig.ReleaseBerthd(), Env: vars{"PATH": rig.StandInAgent()}}).Start(t)
}

// withModel starts a berthd with the real CLIs and the scripted model.
func withModel(t *testing.T, script string) (*rig.Berthd, *rig.Model) {
	t.Helper()
	t.Parallel()
	model := rig.StartModel(t, script)
	return rig.StartBerthd(t, model.BerthdEnv()), model
}

func does(steps ...step) *harness.Request { return rig.Request("thread", standin.Script(steps...)) }

func inThread(id string, request *harness.Request) *harness.Request {
	request.ThreadID = id
	return request
}

func say(pieces ...string) step { return step{Do: standin.Say, Pieces: pieces} }

func prints(text string) step { return step{Do: standin.Print, Bytes: []byte(text)} }

var (
	describe = step{Do: standin.Describe}
	hang     = step{Do: standin.Hang}
)

func description(t *testing.T, log *rig.Log) (d standin.Description) {
	t.Helper()
	rig.Check(t, json.Unmarshal([]byte(log.Succeeded().Text()), &d))
	return d
}

func pids(t *testing.T, text string) (all []int) {
	t.Helper()
	for field := range strings.FieldsSeq(text) {
		pid, err := strconv.Atoi(field)
		rig.Check(t, err)
		all = append(all, pid)
	}
	if len(all) == 0 {
		t.Fatal("no process ids")
	}
	return all
}

func expectGone(t *testing.T, all []int) {
	t.Helper()
	for _, pid := range all {
		if rig.Alive(pid) {
			t.Errorf("process %d of %v is still alive", pid, all)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %.500s, want %.500s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s lacks %.200q: %.1000s", what, want, got)
	}
}

func lacks(t *testing.T, what, got, unwanted string) {
	t.Helper()
	if i := strings.Index(got, unwanted); i >= 0 {
		t.Errorf("%s holds %.200q: %.400s", what, unwanted, got[max(0, i-200):])
	}
}

func currentUID() string { return strconv.Itoa(os.Geteuid()) }
