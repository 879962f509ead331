package docker_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/berth-run/berth/internal/test/rig"
)

// These tests are about what berth makes of the docker command's settings. A stand-in takes the
// engine's place, since the real one listens at one address only.

// standInEngine has no containers, and logs a build's arguments.
var standInEngine = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	if strings.HasSuffix(r.URL.Path, "/containers/json") {
		fmt.Fprint(w, "[]")
	} else {
		fmt.Fprintf(w, `{"stream":%q}`, r.URL.Query().Get("buildargs"))
	}
})

func listenOnSocket(t *testing.T) string {
	path := rig.Dir(t) + "/socket"
	listener, err := net.Listen("unix", path)
	rig.Check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: standInEngine}}
	server.Start()
	t.Cleanup(server.Close)
	return path
}

func TestTheEngineIsFoundAsTheDockerCommandFindsIt(t *testing.T) {
	t.Parallel()
	plain := httptest.NewServer(standInEngine)
	secure := httptest.NewTLSServer(standInEngine)
	defer plain.Close()
	defer secure.Close()
	_, port, _ := net.SplitHostPort(plain.Listener.Addr().String())
	for _, env := range [][]string{
		{"DOCKER_HOST=127.0.0.1:" + port},
		{"DOCKER_HOST=tcp://:" + port},
		{"DOCKER_HOST=tcp://127.0.0.1:" + port, "DOCKER_CERT_PATH=/no/such/directory"},
		{"DOCKER_HOST=unix://" + listenOnSocket(t), "DOCKER_CERT_PATH=/no/such/directory", "DOCKER_TLS_VERIFY=1"},
		{"DOCKER_HOST=tcp://" + secure.Listener.Addr().String(), "DOCKER_TLS_VERIFY=1"},
	} {
		t.Run(strings.Join(env, " "), func(t *testing.T) {
			u := rig.NewUser(t)
			rig.WriteFile(t, u.Home, ".docker/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
			u.Env = append(u.Env, env...)
			u.Berth(0, "list")
		})
	}
}

func TestASocketThatIsNotTheUsersIsExplained(t *testing.T) {
	t.Parallel()
	u := rig.NewUser(t)
	socket := listenOnSocket(t)
	rig.Check(t, os.Chmod(socket, 0))
	u.Env = append(u.Env, "DOCKER_HOST=unix://"+socket)
	command := u.Command("image", "build")
	if os.Geteuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	_, notes := rig.Finish(t, command, 2)
	rig.Expect(t, notes, "join the group docker")
}

func TestABuildGetsTheProxiesOfDockersSettings(t *testing.T) {
	t.Parallel()
	u := rig.NewUser(t)
	u.Env = append(u.Env, "DOCKER_HOST=unix://"+listenOnSocket(t))
	rig.WriteFile(t, u.Home, ".docker/config.json", `{"proxies": {"default": {"httpsProxy": "http://proxy.invalid", "noProxy": "a"}, "tcp://other.invalid": {"httpProxy": "b"}}}`)
	_, log := u.Berth(0, "image", "build", "--build-arg=NO_PROXY=mine")
	rig.Expect(t, log, `^{"HTTPS_PROXY":"http://proxy.invalid","NO_PROXY":"mine","https_proxy":"http://proxy.invalid","no_proxy":"a"}`)
}
