// Command claude is the stand-in CLI; see package standin. Without --input-format it takes
// one prompt, as plain text, which is how the benchmark's peer drives it.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/test/rig/standin"
)

type agent struct {
	out     *bufio.Writer
	session string
	ids     int

	bridge       bridge
	ignoreBridge bool
	tools        []string

	system, prompt, earlier string
	openTool                string
	finished                bool
}

type servers map[string]bridge

func main() {
	a := &agent{out: bufio.NewWriterSize(os.Stdout, 64<<10), session: fmt.Sprintf("00000000-0000-4000-8000-%012d", os.Getpid())}
	for _, arg := range os.Args {
		if id, ok := strings.CutPrefix(arg, "--resume="); ok {
			a.session = id
		}
	}
	if start := os.Getenv(standin.StartVariable); start != "" {
		a.play(start)
	}
	if slices.Contains(os.Args, "--input-format=stream-json") {
		a.converse()
		return
	}
	if i := slices.Index(os.Args, "--mcp-config"); i > 0 {
		var config struct{ McpServers servers }
		check(json.Unmarshal(must(os.ReadFile(os.Args[i+1])), &config))
		a.connect(config.McpServers)
	}
	a.turn(string(must(io.ReadAll(os.Stdin))))
}

func (a *agent) converse() {
	for input := json.NewDecoder(os.Stdin); ; {
		var line struct {
			Type      string
			RequestID string `json:"request_id"`
			Request   struct {
				AppendSystemPrompt string
				Servers            servers
			}
			Message struct{ Content []struct{ Text string } }
		}
		if input.Decode(&line) != nil {
			return
		}
		parts := line.Message.Content
		if line.Type == "user" {
			a.earlier = ""
			for _, part := range parts[:len(parts)-1] {
				a.earlier += part.Text
			}
			a.turn(parts[len(parts)-1].Text)
			continue
		}
		a.system += line.Request.AppendSystemPrompt
		a.connect(line.Request.Servers)
		a.line(`{"type":"control_response","response":{"subtype":"success","request_id":%s,"response":{}}}`, quote(line.RequestID))
		check(a.out.Flush())
	}
}

func (a *agent) connect(all servers) {
	for name, server := range all {
		a.bridge = server
		if !a.ignoreBridge {
			for _, tool := range server.listTools() {
				a.tools = append(a.tools, "mcp__"+name+"__"+tool)
			}
		}
	}
}

func (a *agent) turn(prompt string) {
	a.prompt = prompt
	a.finished = false
	a.line(`{"type":"system","subtype":"init","session_id":%q,"model":"stand-in","tools":%s}`, a.session,
		quote(append([]string{"Bash"}, a.tools...)))
	script, _, _ := strings.Cut(prompt, "\n")
	a.play(script)
	if !a.finished {
		a.result()
	}
	check(a.out.Flush())
}

func (a *agent) play(script string) {
	var steps []standin.Step
	check(json.Unmarshal([]byte(script), &steps))
	for _, step := range steps {
		check(a.out.Flush())
		a.take(step)
	}
}

func quote(value any) []byte { return must(json.Marshal(value)) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "stand-in:", err)
		os.Exit(70)
	}
}
