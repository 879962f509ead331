package rig

import (
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// The images that workerd is given where there is no registry.
const (
	WorkerImage  = "berth-rig:worker"
	SidecarImage = "berth-rig:sidecar"
)

// Inside reports whether this process is the copy that Isolated started.
func Inside() bool { return os.Getenv(dirVariable) != "" }

// builtVariable is set where WorkerImage has been built from the present source.
const builtVariable = "BERTH_RIG_IMAGE_BUILT"

// ShareEngine lets the tests that this process starts use its engine and WorkerImage, as they would a user's.
func ShareEngine() {
	_ = os.Unsetenv(dirVariable)
	_ = os.Setenv(builtVariable, "true") // both names are valid
}

// MissingEngine says, inside Isolated, why there is no Docker engine. It is nil if there is one.
func MissingEngine() error {
	if engine := os.Getenv(engineVariable); engine != "own" && engine != "users" {
		return errors.New(engine)
	}
	return nil
}

// BuildWorkerImages builds WorkerImage and SidecarImage, with the programs in the directory bin.
func BuildWorkerImages(bin string) error {
	const script = `cd "$0" && printf 'FROM scratch\nCOPY sidecar /\nENTRYPOINT ["/sidecar"]\n' >Dockerfile &&
		docker build --quiet --force-rm --tag "$1" .`
	_, err := inCheckout(classicBuilder, "sh", "-c", script, bin, SidecarImage)
	return errors.Join(err, BuildQuickImage(bin, WorkerImage))
}

var classicBuilder = []string{"DOCKER_BUILDKIT=0"}

// BuildQuickImage builds the shipped Dockerfile with Claude Code alone. Its Go stage is handed the
// berthd in the directory bin, which was compiled outside, where the build cache is.
func BuildQuickImage(bin, tag string) error {
	if os.Getenv(builtVariable) != "" {
		_, err := Docker("tag", WorkerImage, tag)
		return err
	}
	registry, err := serveRegistry()
	if err != nil {
		return err
	}
	const compiler = "berth-rig:compiled"
	const script = `set -e
		docker import --change "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" "$3/base.tar" "$1"
		cd "$0"
		printf '#!/bin/sh\ncp /compiled /berthd\n' >go && chmod +x go
		printf 'FROM %s\nCOPY go /usr/local/bin/\nCOPY berthd /compiled\nRUN mkdir /usr/local/go\n' "$1" >Dockerfile
		docker build --quiet --force-rm --tag "$2" .`
	if _, err := inCheckout(classicBuilder, "sh", "-c", script, bin, BaseImage, compiler, os.Getenv(mirrorVariable)); err != nil {
		return err
	}
	command := []string{"build", "--force-rm", "--tag", tag}
	buildArgs := []string{
		"GO_IMAGE=" + compiler, "NODE_IMAGE=" + BaseImage, "NPM_CONFIG_REGISTRY=" + registry, "AGENTS=claude", "TOOLS=",
	}
	for _, arg := range buildArgs {
		command = append(command, "--build-arg", arg)
	}
	_, err = inCheckout(classicBuilder, "docker", append(command, ".")...)
	return err
}

// serveRegistry is the one part of Mirror that this image needs. It returns the registry's URL.
func serveRegistry() (string, error) {
	gateway, err := Docker("network", "inspect", "bridge", "--format", "{{(index .IPAM.Config 0).Gateway}}")
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", gateway+":0")
	if err != nil {
		return "", err
	}
	origin := "http://" + listener.Addr().String()
	packages, err := loadRegistry(filepath.Join(os.Getenv(mirrorVariable), "npm"), origin)
	server := &http.Server{Handler: http.StripPrefix("/npm/", packages), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends with the process
	return origin + "/npm", err
}

// EngineAddress returns the address of the engine in use, such as unix:///var/run/docker.sock.
func EngineAddress() (string, error) {
	output, err := exec.Command("docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}").Output()
	return strings.TrimSpace(string(output)), err
}
