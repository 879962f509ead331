// Command worker runs a command with all that workerd needs for containers and no registry:
// an engine, the images, and the berth program. It names them in the command's environment.
//
//	worker [-publish PORT] COMMAND...
//
// Where the user has no engine, the command runs in a network namespace with one of its own.
// -publish then makes that port of its loopback reachable on the machine's.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/berth-run/berth/internal/test/rig"
)

// binVariable names the directory of the built programs, for the copy inside the namespace.
const binVariable = "BERTH_RIG_BIN"

func main() {
	port := flag.String("publish", "", "a loopback port to make reachable from outside the namespace")
	flag.Parse()
	// The terminal interrupts the command too, and the engine must outlast its clean-up.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	if rig.Inside() {
		rig.Isolated(rig.Needs{}, func() int { return report(runInside(*port, flag.Args())) })
	}
	if os.Getenv(binVariable) == "" {
		os.Exit(report(runOutside(*port)))
	}
	rig.Isolated(rig.Needs{Docker: true}, nil)
}

func report(err error) int {
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		return max(exit.ExitCode(), 1)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		return 1
	}
	return 0
}

func run(env []string, program string, args ...string) error {
	command := exec.Command(program, args...)
	command.Env = append(os.Environ(), env...)
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	return command.Run()
}

// runOutside owns the programs and the outer end of the published port, since Isolated never returns.
func runOutside(port string) error {
	bin, err := os.MkdirTemp("", "berth-worker-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	err = run([]string{"CGO_ENABLED=0"}, "go", "build", "-C", rig.Checkout(), "-trimpath", "-ldflags=-s -w", "-o", bin+"/",
		"./cmd/berth", "./cmd/berthd", "./internal/test/rig/sidecar", "./internal/test/rig/standin/claude")
	if err == nil && port != "" {
		err = relay("tcp", "127.0.0.1:"+port, "unix", socketIn(bin))
	}
	if err != nil {
		return err
	}
	return run([]string{binVariable + "=" + bin}, "/proc/self/exe", os.Args[1:]...)
}

func runInside(port string, command []string) error {
	if err := rig.MissingEngine(); err != nil {
		return err
	}
	bin := os.Getenv(binVariable)
	fmt.Fprintln(os.Stderr, "Building", rig.WorkerImage)
	engine, err := rig.EngineAddress()
	if err = errors.Join(err, rig.BuildWorkerImages(bin)); err == nil && port != "" {
		err = relay("unix", socketIn(bin), "tcp", "127.0.0.1:"+port)
	}
	if err != nil {
		return err
	}
	rig.ShareEngine()
	return run([]string{
		"DOCKER_HOST=" + engine, "BERTH_IMAGE=" + rig.WorkerImage, "BERTH_BARE_IMAGE=" + rig.BaseImage,
		"MINIFLARE_CONTAINER_EGRESS_IMAGE=" + rig.SidecarImage, "BERTH_PROGRAM=" + filepath.Join(bin, "berth"),
	}, command[0], command[1:]...)
}

func socketIn(dir string) string { return filepath.Join(dir, "published") }

// relay joins each connection to one address with a new one to another, until the process ends.
func relay(network, address, toNetwork, toAddress string) error {
	listener, err := net.Listen(network, address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is in use: choose another PORT", address)
	} else if err != nil {
		return err
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go join(near, toNetwork, toAddress)
		}
	}()
	return nil
}

func join(near net.Conn, network, address string) {
	defer near.Close()
	far, err := net.Dial(network, address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, near) // either end's failure closes both
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}
