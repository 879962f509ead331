package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/hostd"
	"github.com/berth-run/berth/cmd/berth/internal/image"
	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/container/docker"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/broker"
)

type doctorCommand struct {
	JSON bool `help:"Print a JSON object for each check."`
}

// Run fails only if no agent could run at all, or no model could be called.
func (c *doctorCommand) Run() error {
	return interruptibly(func(ctx context.Context) error {
		f := &findings{json: c.JSON}
		checkGit(ctx, f)
		if usesWorker() {
			checkWorker(ctx, f)
			return cmp.Or(ctx.Err(), f.outcome())
		}
		hasDocker := checkDocker(ctx, f)
		inventory, err := hostInventory(ctx)
		if err != nil {
			return err
		}
		for _, agent := range inventory.Harnesses {
			f.add(levelOK, agent.Name, agent.Version+" at "+agent.Path, "")
		}
		for _, agent := range inventory.Missing {
			f.add(levelWarning, agent.Name, agent.Problem+"; only --host needs it here", agent.Install)
		}
		if len(inventory.Harnesses) > 0 {
			f.add(levelWarning, "--host", sameUserWeakness, "leave out --host, so that they run in a container")
		} else if !hasDocker {
			f.add(levelFailed, "agents", "there is neither Docker nor an agent on this machine", "do one of the fixes above")
		}
		checkKeys(f)
		return f.outcome()
	})
}

func checkGit(ctx context.Context, f *findings) {
	command := exec.CommandContext(ctx, "git", "--version")
	version, err := command.Output()
	if err = cmp.Or(err, checkout.CheckGit(string(version))); err != nil {
		f.add(levelFailed, "git", err.Error(), "install a current git; copying a project and showing a diff need it")
	} else {
		f.add(levelOK, "git", command.Path, "")
	}
}

// checkWorker starts no container.
func checkWorker(interrupted context.Context, f *findings) {
	worker, err := connectWorker()
	if err != nil {
		f.add(levelFailed, "settings", err.Error(), "correct the variable")
		return
	}
	ctx, cancel := context.WithTimeout(interrupted, 20*time.Second)
	defer cancel()
	began := time.Now()
	if err := worker.Health(ctx); err != nil {
		f.add(levelFailed, "worker", err.Error(), "set "+urlVariable+" to the address that wrangler deploy printed")
		return
	}
	f.add(levelOK, "worker", fmt.Sprintf("%s answers in %s", worker.URL(), time.Since(began).Round(time.Millisecond)), "")
	access, err := worker.Access(ctx)
	switch {
	case client.HasCode(err, "not_found"):
		f.add(levelFailed, "worker", "it is another runner, or an older Berth", "deploy this release's Worker")
		return
	case err != nil:
		f.add(levelFailed, "token", err.Error(), "set "+tokenVariable+" to the Worker's secret of that name")
		return
	case access.ThreadID != "":
		f.add(
			levelWarning,
			"token",
			"opens only the thread "+access.ThreadID+", and starts no container",
			"use the Worker's own "+tokenVariable,
		)
	default:
		f.add(levelOK, "token", "is accepted", "")
	}
	for _, offered := range access.Harnesses {
		f.add(levelOK, offered.Name, "is offered, with the model "+offered.Model, "")
	}
	if access.Settings {
		f.add(levelOK, "choices", "a run may choose its harness, model and settings", "")
	} else {
		f.add(
			levelWarning,
			"choices",
			"the Worker's app decides a run's model and settings, so --model, --system, --timeout and most of berth.yaml are refused",
			"give the app an offer with settings: true",
		)
	}
}

func checkDocker(ctx context.Context, f *findings) bool {
	engine, err := docker.Connect(ctx)
	if err != nil {
		f.add(levelWarning, "docker", err.Error(), "install and start Docker, or use berth run --host")
		return false
	}
	f.add(levelOK, "docker", engine.Version+" at "+engine.Host, "")
	if state, err := image.StateOf(ctx, engine, "default"); err != nil {
		f.add(levelFailed, "image", err.Error(), "restart Docker")
	} else if state == image.Ready {
		f.add(levelOK, "image", image.Tag("default")+" is ready", "")
	} else {
		f.add(levelWarning, "image", fmt.Sprintf("%s is %s", image.Tag("default"), state), "berth image build, or let the next run do it")
	}
	return true
}

// hostInventory asks a berthd, so that the answer is the one that a run would get.
func hostInventory(ctx context.Context) (harness.Inventory, error) {
	dir, err := os.MkdirTemp("", "berth-doctor-")
	if err != nil {
		return harness.Inventory{}, err
	}
	defer os.RemoveAll(dir)
	daemon, err := hostd.Start(ctx, dir, nil)
	if err != nil {
		return harness.Inventory{}, err
	}
	defer daemon.Stop()
	return daemon.Client.Harnesses(ctx)
}

func checkKeys(f *findings) {
	found := false
	for _, vendor := range broker.Vendors {
		var set []string
		for _, name := range vendor.KeyVariables {
			if os.Getenv(name) != "" {
				set = append(set, name)
			}
		}
		found = found || len(set) > 0
		if len(set) > 0 {
			f.add(levelOK, vendor.Name, strings.Join(set, " and ")+" is set", "")
		} else {
			f.add(levelWarning, vendor.Name, "no key", "to use its models, set "+strings.Join(vendor.KeyVariables, " or "))
		}
	}
	if !found {
		f.add(levelFailed, "keys", "no model key is set", "set one of them, or try berth run --script, which needs none")
	}
}
