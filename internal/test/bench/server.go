package main

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/harness/scripted"
	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/internal/test/rig"
)

// rivetVariable names Rivet's program.
const rivetVariable = "BERTH_BENCH_RIVET"

// A side gives the command of a server on a port: berthd, a peer or a floor.
type side func(port string) *exec.Cmd

func berthd(string) *exec.Cmd { return exec.Command(cmp.Or(*program, rig.ReleaseBerthd())) }

func tanstack(string) *exec.Cmd { return exec.Command("node", rig.NodeScript("tanstack-runner.mjs")) }

func rivet(port string) *exec.Cmd {
	return exec.Command(os.Getenv(rivetVariable), "server", "--no-telemetry", "--token", rig.Token, "--port", port)
}

func bareBridge(port string) *exec.Cmd {
	return exec.Command(rig.Program("bare"), "bridge", port, orchestrator())
}

func bareUpload(port string) *exec.Cmd { return exec.Command(rig.Program("bare"), "upload", port) }

// model answers "hello" at once.
var model = sync.OnceValue(func() *scripted.Server {
	script := &scripted.Script{Turns: []scripted.Turn{{Steps: []scripted.Step{{Say: "hello"}}}}}
	return must((&scripted.Model{Script: script}).Listen("127.0.0.1:0"))
})

// orchestrator returns the URL of a tool-exec endpoint that echoes at once.
var orchestrator = sync.OnceValue(func() string {
	return serve(func(ctx *fasthttp.RequestCtx) {
		ctx.SuccessString("application/json", `{"result":"echo: `+gjson.GetBytes(ctx.PostBody(), "args.text").Raw[1:]+"}")
	})
})

// serve answers on a free port until the process ends, and returns the URL.
func serve(handler fasthttp.RequestHandler) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { check((&fasthttp.Server{Handler: handler, MaxRequestBodySize: 64 << 20}).Serve(listener)) }()
	return "http://" + listener.Addr().String()
}

// A server is a started side.
type server struct {
	endpoint
	process *exec.Cmd
	dir     string
	// startup is the milliseconds from exec to the first answer.
	startup float64
}

// on returns a trial that has a new server, with the stand-in for its agent.
func on(kind side, take func(*server) []float64) trial {
	return func() []float64 {
		s := start(kind, nil)
		defer s.stop()
		return take(s)
	}
}

// openDir makes a directory in which any user may write.
func openDir() string {
	dir := must(rig.ScratchDir())
	check(os.Chmod(dir, 0o777|os.ModeSticky))
	return dir
}

// agentEnv is a clean environment that leads to the scripted model and the stand-in.
func agentEnv(home string) map[string]string {
	env := map[string]string{"PATH": rig.StandInAgent(), "HOME": home, "TMPDIR": home, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
	maps.Copy(env, model().Env())
	return env
}

func start(kind side, more map[string]string) *server {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	port := strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	check(free.Close())
	s := &server{endpoint: newEndpoint("http://127.0.0.1:" + port), process: kind(port), dir: openDir()}
	env := agentEnv(s.dir)
	maps.Copy(env, map[string]string{
		"RUNNER_PORT": port, "BERTH_TOKEN": rig.Token, "BERTH_HOST": "127.0.0.1",
		"BERTH_STATE_DIR": filepath.Join(s.dir, "state"), "BERTH_WORKDIR": filepath.Join(s.dir, "workspaces"),
	})
	maps.Copy(env, more)
	s.process.Env = proc.Environ(env)
	s.launch()
	return s
}

func (s *server) launch() {
	log := must(os.Create(filepath.Join(s.dir, "log")))
	defer log.Close()
	s.process.Dir = s.dir
	s.process.Stderr = log
	s.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	began := time.Now()
	check(s.process.Start())
	for !s.answers() {
		if time.Since(began) > rig.Patience {
			panic(fmt.Sprintf("%s did not start: %s", s.process, must(os.ReadFile(log.Name()))))
		}
		pause := syscall.NsecToTimespec((100 * time.Microsecond).Nanoseconds()) // time.Sleep rounds up to a millisecond
		_ = syscall.Nanosleep(&pause, nil)
	}
	s.startup = milliseconds(time.Since(began))
}

func (s *server) answers() bool {
	response, err := s.http.Get(s.url + "/health")
	return err == nil && response.Body.Close() == nil
}

func (s *server) terminate() {
	s.http.CloseIdleConnections()
	check(s.process.Process.Signal(syscall.SIGTERM))
	_ = s.process.Wait() // a peer dies of the signal
}

// restart starts the server again on the same files.
func (s *server) restart() {
	s.terminate()
	s.process = &exec.Cmd{Path: s.process.Path, Args: s.process.Args, Env: s.process.Env}
	s.launch()
}

func (s *server) stop() {
	s.terminate()
	_ = os.RemoveAll(s.dir)
}

// memory returns a field of the server's status in MiB: VmRSS for now, or VmHWM for its peak.
func (s *server) memory(field string) float64 {
	return must(rig.MemoryMiB(s.process.Process.Pid, field))
}

// cpu returns the milliseconds for which the server's threads have run, without its children.
func (s *server) cpu() (total float64) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.process.Process.Pid))) {
		if content, err := os.ReadFile(path); err == nil { // a thread may have ended
			total += must(strconv.ParseFloat(strings.Fields(string(content))[0], 64)) / 1e6
		}
	}
	return total
}
