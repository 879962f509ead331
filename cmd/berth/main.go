// Command berth runs a coding agent from the terminal, with the same runner and protocol
// as in production.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"github.com/berth-run/berth/cmd/berth/internal/image"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container"
	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/internal/version"
)

type cli struct {
	Run     runCommand       `cmd:"" help:"Run an agent on a prompt."`
	Exec    execCommand      `cmd:"" help:"Run a command in a thread's container."`
	Shell   shellCommand     `cmd:"" help:"Open a shell in a thread's container."`
	Cp      cpCommand        `cmd:"" help:"Copy files into or out of a thread's container."`
	List    listCommand      `cmd:"" help:"List the threads that have a container."`
	Stop    stopCommand      `cmd:"" help:"Remove a thread's container."`
	Image   imageCommand     `cmd:"" help:"Build and check images."`
	Doctor  doctorCommand    `cmd:"" help:"Show what is installed, and how to fix what is missing."`
	Model   modelCommand     `cmd:"" help:"Serve the scripted model, which plays a script and needs no key."`
	Berthd  berthdCommand    `cmd:"" hidden:""`
	Version kong.VersionFlag `help:"Print the version."`
}

// An exitCode is the error of a command that has already said all there is to say.
type exitCode int

const (
	exitFailed exitCode = 1
	// exitUsage is for anything that kept a run from starting.
	exitUsage exitCode = 2
	// exitConflict is for changes that --apply could only save.
	exitConflict  exitCode = 3
	exitTimeout   exitCode = 124
	exitCancelled exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }

// berthdCommand is berthd itself, so that --host needs no second program.
type berthdCommand struct{}

func (berthdCommand) Run() error { return exitCode(container.Main()) }

func main() {
	parser := kong.Must(&cli{}, kong.Name("berth"), kong.Vars{"version": "berth " + version.Release, "variants": image.Names()},
		kong.Description("Run a coding agent, with your tools and secrets kept outside it."))
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		err = fmt.Errorf("%w (see berth --help)", err)
	} else if err = proc.HideMemory(); err == nil { // an agent on this machine must not read our keys
		err = command.Run()
	}
	code, explained := errors.AsType[exitCode](err)
	if err != nil && !explained {
		fmt.Fprintln(os.Stderr, "berth:", render.Inert(err.Error()))
		code = exitUsage
	}
	os.Exit(int(code))
}
