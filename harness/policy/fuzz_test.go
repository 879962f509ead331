package policy_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/berth-run/berth/harness/policy"
)

// effects are what an interpreter would do for a command. It starts no program and opens no file.
type effects struct{ removes, writes, unlisted atomic.Bool }

type nothing struct{ io.Reader }

func (nothing) Write(p []byte) (int, error) { return len(p), nil }

func (nothing) Close() error { return nil }

func (e *effects) interpret(command string) {
	// These would make pipes on the disk, outlive the call, or take for ever.
	if strings.Contains(command, "<(") || strings.Contains(command, ">(") || strings.Contains(command, "..") || len(command) > 200 {
		return
	}
	defer func() { _ = recover() }() // it panics on what it has not implemented
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var calls atomic.Int64
	runner, _ := interp.New(interp.Env(expand.ListEnviron()),
		interp.CallHandler(func(_ context.Context, args []string) ([]string, error) {
			if calls.Add(1) > 100 {
				cancel()
			}
			if path.Base(args[0]) == "rm" {
				e.removes.Store(true)
			}
			if args[0] != "echo" && args[0] != "eval" && args[0] != "trap" {
				e.unlisted.Store(true)
				return []string{"true"}, ctx.Err()
			}
			return args, ctx.Err()
		}),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc {
			return func(context.Context, []string) error { return nil }
		}),
		interp.OpenHandler(func(_ context.Context, name string, flag int, _ os.FileMode) (io.ReadWriteCloser, error) {
			if flag&(os.O_WRONLY|os.O_RDWR) != 0 && !strings.HasPrefix(name, "/dev/") {
				e.writes.Store(true)
			}
			return nothing{strings.NewReader("")}, nil
		}),
		interp.ReadDirHandler2(func(context.Context, string) ([]os.DirEntry, error) { return nil, nil }),
	)
	_ = runner.Run(ctx, file) // only its effects matter
}

// FuzzCommands checks that nothing is allowed which an interpreter shows to break a rule, and that
// no surroundings hide a denied command or earn a command a milder verdict.
func FuzzCommands(f *testing.F) {
	for _, command := range []string{
		"echo a > b; ls", "'echo a'", `r""m -rf x`, "a=rm; $a x", "echo $(echo `echo a`) ${a:-$(echo b)} $((1+2))", "f() { echo a; }; f", "eval 'echo a' 2>&1",
		"for i in a b; do echo $i; done", "case a in a) echo b;; esac", "echo {a,b} <<E\n$(echo c)\nE", "[[ -n $(echo a) ]] && trap 'echo b' EXIT", "a[0]=b echo $'c'",
	} {
		f.Add(command)
	}
	denying := policy.Policy{Default: policy.Allow, Commands: policy.Commands{Deny: []string{"rm *"}}}
	listing := policy.Policy{Default: policy.Deny, Commands: policy.Commands{Allow: []string{"echo *"}}}
	readOnly := policy.Policy{Capabilities: policy.Capabilities{FileWrite: policy.Deny}, Commands: policy.Commands{Allow: []string{"*"}}}
	scope := policy.Scope{Workdir: f.TempDir()}
	f.Fuzz(func(t *testing.T, command string) {
		allows := func(p policy.Policy, command string) bool {
			verdict := p.Judge(policy.Action{Kind: policy.Command, Command: command}, scope)
			if verdict.Decision != policy.Allow && (verdict.Decision == "" || verdict.Reason == "") {
				t.Fatalf("%q gets %+v", command, verdict)
			}
			return verdict.Decision == policy.Allow
		}
		var did effects
		did.interpret(command)
		if did.removes.Load() && allows(denying, command) || did.unlisted.Load() && allows(listing, command) || did.writes.Load() && allows(readOnly, command) {
			t.Fatalf("%q is allowed: it removes %t, writes %t, runs another program %t", command, did.removes.Load(), did.writes.Load(), did.unlisted.Load())
		}
		if allows(denying, "rm x\n"+command) {
			t.Fatalf("%q hides the line before it", command)
		}
		quoted := "'" + strings.ReplaceAll(command, "'", `'\''`) + "'"
		for _, wrapper := range []string{"bash -c -- %s", "eval %s", "sudo sh -c -- %s"} {
			if wrapped := fmt.Sprintf(wrapper, quoted); !allows(denying, command) && allows(denying, wrapped) {
				t.Fatalf("%q is denied, and %q is not", command, wrapped)
			}
		}
	})
}
