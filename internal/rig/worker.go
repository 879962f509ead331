package rig

import (
	"errors"
	"os"
	"os/exec"
	"strings"
)

// The images that workerd is given where there is no registry.
const (
	WorkerImage  = "berth-rig:worker"
	SidecarImage = "berth-rig:sidecar"
)

// Inside reports whether this process is the copy that Isolated started.
func Inside() bool { return os.Getenv(dirVariable) != "" }

// MissingEngine says, inside Isolated, why there is no Docker engine. It is nil if there is one.
func MissingEngine() error {
	if engine := os.Getenv(engineVariable); engine != "own" && engine != "users" {
		return errors.New(engine)
	}
	return nil
}

// BuildWorkerImages builds SidecarImage, and WorkerImage from the shipped Dockerfile with Claude
// Code alone. Its Go stage is handed a berthd that was compiled outside, where the build cache is.
// Both programs come from the directory bin.
func BuildWorkerImages(bin string) error {
	args, err := Mirror()
	if err != nil {
		return err
	}
	const compiler = "berth-rig:compiled"
	const script = `set -e
		cd "$0"
		printf '#!/bin/sh\ncp /compiled /berthd\n' >go && chmod +x go
		printf 'FROM %s\nCOPY go /usr/local/bin/\nCOPY berthd /compiled\nRUN mkdir /usr/local/go\n' "$1" >Dockerfile
		docker build --quiet --force-rm --tag "$2" .
		printf 'FROM scratch\nCOPY sidecar /\nENTRYPOINT ["/sidecar"]\n' >Dockerfile
		docker build --quiet --force-rm --tag "$3" .`
	classic := []string{"DOCKER_BUILDKIT=0"}
	if _, err := inCheckout(classic, "sh", "-c", script, bin, BaseImage, compiler, SidecarImage); err != nil {
		return err
	}
	command := []string{"build", "--force-rm", "--tag", WorkerImage}
	for _, arg := range append(args, "GO_IMAGE="+compiler, "AGENTS=claude", "TOOLS=") {
		command = append(command, "--build-arg", arg)
	}
	_, err = inCheckout(classic, "docker", append(command, ".")...)
	return err
}

// EngineAddress returns the address of the engine in use, such as unix:///var/run/docker.sock.
func EngineAddress() (string, error) {
	output, err := exec.Command("docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}").Output()
	return strings.TrimSpace(string(output)), err
}
