package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
	"github.com/berth-run/berth/toolexec"
)

type object = map[string]any

// word is the text of a delta.
const word = "sixteen letters "

// codeLine is source code, with the escapes that it brings.
const codeLine = "\tif err != nil { return fmt.Errorf(\"open %s: %w\", path, err) }\r\n"

var sayHi = standin.Step{Do: standin.Say, Pieces: []string{"hi"}}

func flood(deltas int) standin.Step {
	return standin.Step{Do: standin.Flood, Count: deltas, Text: word, Size: len(word)}
}

// filled repeats text to at most so many bytes.
func filled(text string, size int) string { return strings.Repeat(text, size/len(text)) }

// message is in TanStack's form, which both sides read.
func message(role, text string) harness.Message {
	return harness.Message{Role: role, Content: harness.Content{{Type: "text", Content: text}}}
}

// newRequest returns a run in a new thread, with a secret to redact.
func newRequest(prompt string) *harness.Request {
	request := rig.Request(uuid.NewString(), "")
	request.Messages = []harness.Message{message("user", prompt)}
	request.Workspace.Source.Type = "none"
	request.SecretValues = map[string]string{"DATABASE_URL": "postgres://app:" + uuid.NewString() + "@db/app"}
	request.ToolExecURL = orchestrator()
	request.ToolExecToken = uuid.NewString()
	return request
}

func scripting(steps ...standin.Step) *harness.Request { return newRequest(standin.Script(steps...)) }

func withEcho(request *harness.Request) *harness.Request {
	request.Tools = []toolexec.Descriptor{rig.Echo().Descriptor}
	return request
}

// followUp makes the request into its thread's next.
func followUp(request *harness.Request, prompt string) *harness.Request {
	request.RunID = uuid.NewString()
	request.ToolExecToken = uuid.NewString()
	request.Messages = append(request.Messages, message("assistant", "hello"), message("user", prompt))
	return request
}

// A runner takes a run to its end, and reads its output into a buffer, which may be nil.
type runner interface {
	run(request *harness.Request, buffer []byte) *capture
}

func (s *server) run(request *harness.Request, buffer []byte) *capture {
	return s.post("/run", request, buffer)
}

// A pipe is the floor of a runner: the stand-in alone, read straight from its output.
type pipe struct {
	// mcpConfig is the file that names its bridge, if it has one.
	mcpConfig string
}

func pipeTo(bridge *server) pipe {
	p := pipe{filepath.Join(bridge.dir, "mcp.json")}
	check(os.WriteFile(p.mcpConfig, must(json.Marshal(object{"mcpServers": object{"host": object{"url": bridge.url + "/mcp"}}})), 0o644))
	return p
}

func (p pipe) run(request *harness.Request, buffer []byte) *capture {
	command := exec.Command(filepath.Join(filepath.SplitList(rig.StandInAgent())[0], "claude"))
	if p.mcpConfig != "" {
		command.Args = append(command.Args, "--mcp-config", p.mcpConfig)
	}
	command.Stdin = strings.NewReader(request.Messages[0].Content[0].Content)
	return captureOutput(command, streamJSON, buffer)
}

// captureOutput runs a command that must succeed.
func captureOutput(command *exec.Cmd, d dialect, buffer []byte) *capture {
	var complaints strings.Builder
	command.Stderr = &complaints
	output := must(command.StdoutPipe())
	c := newCapture(d, buffer)
	check(command.Start())
	check(c.read(output))
	if err := command.Wait(); err != nil {
		panic(command.String() + ": " + err.Error() + "\n" + complaints.String())
	}
	return c
}

// timeTurns returns the median of a few turns of a conversation that has begun.
func timeTurns(turn func() float64) float64 {
	return medianOf(5, func() float64 {
		time.Sleep(200 * time.Millisecond) // the user reads the answer
		return turn()
	})
}
