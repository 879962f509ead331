package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/internal/redact"
)

const versionTimeout = 30 * time.Second

// Inventory looks for each harness as a run would, and asks it for its version.
func (r *Runner) Inventory(ctx context.Context) (*harness.Inventory, error) {
	env, err := r.config.Environment.forAgent(ctx, r.NewFamily(), r.config.User)
	if err != nil {
		return nil, err
	}
	all := make([]harness.Installation, len(r.config.Adapters))
	var asking sync.WaitGroup
	for i, adapter := range r.config.Adapters {
		asking.Go(func() { all[i] = r.inspect(ctx, adapter.Info(), env) })
	}
	asking.Wait()
	inventory := &harness.Inventory{AgentUser: r.config.User.Name, Isolated: r.config.User.IsOther()}
	for _, installation := range all {
		if installation.Problem == "" {
			inventory.Harnesses = append(inventory.Harnesses, installation)
		} else {
			inventory.Missing = append(inventory.Missing, installation)
		}
	}
	return inventory, nil
}

func (r *Runner) inspect(ctx context.Context, info harness.Info, env map[string]string) harness.Installation {
	i := harness.Installation{Info: info}
	i.KeysSet = slices.DeleteFunc(slices.Clone(i.KeyVariables), func(name string) bool { return r.config.Environment.own[name] == "" })
	var err error
	if i.Path, err = proc.LookPath(info.Program, env["PATH"]); err != nil {
		i.Problem = fmt.Sprintf("there is no %q on PATH", info.Program)
		return i
	}
	program := proc.Spec{Path: i.Path, Env: proc.Environ(env), User: r.config.User}
	if i.Version, err = r.versions.of(ctx, r.NewFamily(), program); err != nil {
		i.Problem = fmt.Sprintf("%s --version failed: %v", i.Path, err)
	}
	return i
}

// versions remembers each program's answer to --version until the program is replaced, since some
// take a second to give it.
type versions struct{ known sync.Map }

func (v *versions) of(ctx context.Context, family proc.Family, program proc.Spec) (string, error) {
	file, err := os.Stat(program.Path)
	if err != nil {
		return "", err
	}
	identity := fmt.Sprint(program.Path, file.Size(), file.ModTime())
	if known, ok := v.known.Load(identity); ok {
		return known.(string), nil
	}
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	stdout := redact.NewTail(nil)
	stderr := redact.NewTail(nil)
	program.Args = []string{"--version"}
	program.Dir = "/"
	code, err := family.Run(ctx, program, proc.Streams{Stdout: stdout, Stderr: stderr})
	if err != nil || code != 0 {
		return "", cmp.Or(err, fmt.Errorf("exit status %d: %s", code, stderr))
	}
	version := cmp.Or(regexp.MustCompile(`\d+\.\d+[\w.+-]*`).FindString(stdout.String()), "unknown")
	v.known.Store(identity, version)
	return version, nil
}
