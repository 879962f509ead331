package harness

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/proc"
)

const versionTimeout = 30 * time.Second

// An Inventory is the body of GET /v1/harnesses.
type Inventory struct {
	// Harnesses are installed and run. Missing are the others that berthd could drive.
	Harnesses []Installation `json:"harnesses"`
	Missing   []Installation `json:"missing"`
	AgentUser string         `json:"agentUser"`
	// Isolated says that agents run as another user than berthd's.
	Isolated bool `json:"isolated"`
}

// An Installation is the state of one harness.
type Installation struct {
	Info
	Path    string `json:"path,omitempty"`
	Version string `json:"version,omitempty"`
	// Problem says why it is missing.
	Problem string `json:"problem,omitempty"`
	// KeyVariables may hold its key. KeysSet are those that berthd's environment has.
	KeyVariables []string `json:"keyVariables"`
	KeysSet      []string `json:"keysSet"`
}

// Inventory looks for each harness as a run would, and asks it for its version.
func (r *Runner) Inventory(ctx context.Context) (*Inventory, error) {
	env, err := r.config.Environment.forAgent(ctx, r.NewFamily(), r.config.User)
	if err != nil {
		return nil, err
	}
	all := make([]Installation, len(r.config.Adapters))
	var asking sync.WaitGroup
	for i, adapter := range r.config.Adapters {
		asking.Go(func() { all[i] = r.inspect(ctx, adapter.Info(), env) })
	}
	asking.Wait()
	inventory := &Inventory{AgentUser: r.config.User.Name, Isolated: r.config.User.IsOther()}
	for _, installation := range all {
		if installation.Problem == "" {
			inventory.Harnesses = append(inventory.Harnesses, installation)
		} else {
			inventory.Missing = append(inventory.Missing, installation)
		}
	}
	return inventory, nil
}

func (r *Runner) inspect(ctx context.Context, info Info, env map[string]string) Installation {
	i := Installation{Info: info}
	for _, vendor := range info.Vendors {
		i.KeyVariables = append(i.KeyVariables, vendor.KeyVariables...)
	}
	i.KeysSet = slices.DeleteFunc(slices.Clone(i.KeyVariables), func(name string) bool { return r.config.Environment.own[name] == "" })
	var err error
	if i.Path, err = proc.LookPath(info.Program, env["PATH"]); err != nil {
		i.Problem = fmt.Sprintf("there is no %q on PATH", info.Program)
	} else if i.Version, err = r.version(ctx, i.Path, env); err != nil {
		i.Problem = fmt.Sprintf("%s --version failed: %v", i.Path, err)
	}
	return i
}

// version remembers its answer until the program is replaced, since some take a second to give it.
func (r *Runner) version(ctx context.Context, program string, env map[string]string) (string, error) {
	file, err := os.Stat(program)
	if err != nil {
		return "", err
	}
	identity := fmt.Sprint(program, file.Size(), file.ModTime())
	if known, ok := r.versions.Load(identity); ok {
		return known.(string), nil
	}
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	stdout := NewTail(nil)
	stderr := NewTail(nil)
	spec := proc.Spec{Path: program, Args: []string{"--version"}, Env: Environ(env), Dir: "/", User: r.config.User}
	code, err := r.NewFamily().Run(ctx, spec, proc.Streams{Stdout: stdout, Stderr: stderr})
	if err != nil || code != 0 {
		return "", cmp.Or(err, fmt.Errorf("exit status %d: %s", code, stderr))
	}
	version := cmp.Or(regexp.MustCompile(`\d+\.\d+[\w.+-]*`).FindString(stdout.String()), "unknown")
	r.versions.Store(identity, version)
	return version, nil
}
