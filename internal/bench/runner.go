package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/scripted"
	"github.com/berth-run/berth/internal/rig"
)

// A side is a runner's command.
type side func() *exec.Cmd

func berthd() *exec.Cmd { return exec.Command(rig.ReleaseBerthd()) }

func tanstack() *exec.Cmd { return exec.Command("node", rig.NodeScript("tanstack-runner.mjs")) }

// A world is what both sides talk to: an instant model and an orchestrator with one tool.
type world struct {
	model    *scripted.Server
	toolExec string
}

func newWorld() *world {
	script := &scripted.Script{Turns: []scripted.Turn{{Steps: []scripted.Step{{Say: "hello"}}}}}
	tools := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		check(fasthttp.Serve(tools, func(ctx *fasthttp.RequestCtx) {
			ctx.SuccessString("application/json", `{"result":"echo: `+gjson.GetBytes(ctx.PostBody(), "args.text").Str+`"}`)
		}))
	}()
	return &world{model: must((&scripted.Model{Script: script}).Listen("127.0.0.1:0")), toolExec: "http://" + tools.Addr().String()}
}

// A runner is a started berthd or peer.
type runner struct {
	*world
	process *exec.Cmd
	dir     string
	address string
	http    *http.Client
	// startup is the time from exec to the first healthy answer.
	startup time.Duration
}

func (w *world) start(kind side, path string) *runner {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	r := &runner{world: w, process: kind(), dir: must(rig.ScratchDir()), address: free.Addr().String(), http: &http.Client{Transport: &http.Transport{}}}
	check(free.Close())
	check(os.Chmod(r.dir, 0o777|os.ModeSticky))
	env := map[string]string{
		"PATH": path, "HOME": r.dir, "TMPDIR": r.dir, "RUNNER_PORT": r.address[strings.LastIndexByte(r.address, ':')+1:],
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "BERTH_TOKEN": rig.Token, "BERTH_HOST": "127.0.0.1",
		"BERTH_STATE_DIR": filepath.Join(r.dir, "state"), "BERTH_WORKDIR": filepath.Join(r.dir, "workspaces"),
	}
	maps.Copy(env, w.model.Env())
	log := must(os.Create(filepath.Join(r.dir, "log")))
	defer log.Close()
	r.process.Env, r.process.Dir, r.process.Stderr = harness.Environ(env), r.dir, log
	r.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	began := time.Now()
	check(r.process.Start())
	for !r.healthy() {
		expect("starting within its patience", time.Since(began) < rig.Patience, true)
		pause := syscall.NsecToTimespec((100 * time.Microsecond).Nanoseconds()) // time.Sleep rounds up to a millisecond
		_ = syscall.Nanosleep(&pause, nil)
	}
	r.startup = time.Since(began)
	return r
}

func (r *runner) healthy() bool {
	response, err := r.http.Get("http://" + r.address + "/health")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body))) == "ok"
}

func (r *runner) stop() {
	r.http.CloseIdleConnections()
	check(r.process.Process.Signal(syscall.SIGTERM))
	_ = r.process.Wait() // the peer dies of the signal
	_ = os.RemoveAll(r.dir)
}

func (r *runner) memory(field string) float64 {
	return must(rig.MemoryMiB(r.process.Process.Pid, field))
}

// request returns a run in a new thread, with a secret to redact.
func (r *runner) request(prompt string) *harness.Request {
	request := rig.Request(uuid.NewString(), "")
	request.Messages = []harness.Message{userMessage(prompt)}
	request.Workspace.Source.Type = "none"
	request.SecretValues = map[string]string{"DATABASE_URL": "postgres://app:" + uuid.NewString() + "@db/app"}
	request.ToolExecURL, request.ToolExecToken = r.toolExec, uuid.NewString()
	return request
}

// A capture is a response as it arrived. It is parsed only after the clock has stopped.
type capture struct {
	sent  time.Time
	body  []byte
	reads []arrival
}

// An arrival says that the body up to end had been read at a time.
type arrival struct {
	end int
	at  time.Time
}

// run posts a request and reads its response into buffer, which grows if it must.
func (r *runner) run(request *harness.Request, buffer []byte) *capture {
	post := must(http.NewRequest(http.MethodPost, "http://"+r.address+"/run", bytes.NewReader(must(json.Marshal(request)))))
	post.Header.Set("Authorization", "Bearer "+rig.Token)
	c := &capture{body: buffer[:0], sent: time.Now()}
	response, err := r.http.Do(post)
	check(err)
	defer response.Body.Close()
	for err == nil {
		if len(c.body) == cap(c.body) {
			c.body = append(c.body, make([]byte, 16<<10)...)[:len(c.body)]
		}
		var n int
		if n, err = response.Body.Read(c.body[len(c.body):cap(c.body)]); n > 0 {
			c.body = c.body[:len(c.body)+n]
			c.reads = append(c.reads, arrival{len(c.body), time.Now()})
		}
	}
	if !errors.Is(err, io.EOF) {
		log := must(os.ReadFile(filepath.Join(r.dir, "log")))
		panic(fmt.Sprintf("%s: %v\n%s", r.process, err, log[max(0, len(log)-4000):]))
	}
	return c
}

// each visits the events of one type with their time of arrival, and returns how long the
// run took to its final event, which must be a success.
func (c *capture) each(kind event.Type, visit func(e gjson.Result, at time.Time)) (took time.Duration) {
	end, reads := 0, c.reads
	for line := range strings.Lines(string(c.body)) {
		for end += len(line); reads[0].end < end; {
			reads = reads[1:]
		}
		switch e := gjson.Parse(line); event.Type(e.Get("type").Str) {
		case kind:
			visit(e, reads[0].at)
		case event.RunFinished:
			took = cmp.Or(took, reads[0].at.Sub(c.sent))
		default:
		}
	}
	if took == 0 {
		panic(fmt.Sprintf("the run did not finish: %s", c.body[max(0, len(c.body)-2000):]))
	}
	return took
}

// text returns all that was said, and how long the run took.
func (c *capture) text() (string, time.Duration) {
	var text strings.Builder
	took := c.each(event.TextMessageContent, func(e gjson.Result, _ time.Time) { text.WriteString(e.Get("delta").Str) })
	return text.String(), took
}
