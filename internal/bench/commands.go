package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/container/shell"
	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/proc"
)

const (
	transferMiB = 256
	// emptyHome keeps the profile of whoever runs the benchmark out of every login shell.
	emptyHome = "/nonexistent"
	// logLine is a line of a build's output.
	logLine = "ok   example.com/project/internal/storage  0.412s  coverage: 87.5% of statements"
)

func commandMeasures() []measure {
	output := printing(transferMiB)
	return []measure{
		byTurns([]row{
			{name: "Exec output, 256 MiB of text", unit: " MiB/s", higherWins: true, goal: times(2)},
			{name: "Peak memory for that output", unit: " MiB", goal: goal{"under 32 MiB", func(o outcome) bool { return o.berth < 32 }}},
		}, on(berthd, func(s *server) []float64 {
			return []float64{output.rate(s.exec("/v1", output.script, roomy())), s.memory("VmHWM")}
		}), on(rivet, func(s *server) []float64 {
			return []float64{output.rate(s.execOnRivet(output.script, roomy())), s.memory("VmHWM")}
		}), func() []float64 { return []float64{output.rate(execAlone(output.script, roomy()))} }),
		{[]row{{name: "Exec of `true`", unit: " ms", goal: goal{"floor + 1 ms", func(o outcome) bool { return o.berth <= o.floor+1 }}}}, execTrue},
		byTurns([]row{{
			name: "Upload, 256 MiB, atomic", unit: " MiB/s", higherWins: true,
			goal: goal{"within 10% of the floor", func(o outcome) bool { return o.berth >= 0.9*o.floor }},
		}}, on(berthd, upload), nil, on(bareUpload, upload)),
	}
}

// A printer is a script that prints so many MiB of text.
type printer struct {
	script string
	mib    int
}

func printing(mib int) printer {
	return printer{fmt.Sprintf("yes %s | head -c %d", proc.ShellQuote(logLine), mib<<20), mib}
}

// rate checks the output, and returns the MiB a second.
func (p printer) rate(output string, took float64) float64 {
	expect("the output", output, strings.Repeat(logLine+"\n", p.mib<<20/len(logLine))[:p.mib<<20])
	return perSecond(p.mib, took)
}

// exec, like the two below, returns a script's output and the milliseconds to its end.
func (e endpoint) exec(routes, script string, buffer []byte) (string, float64) {
	c := e.post(routes+"/exec-stream", wire.Exec{Command: script, Env: map[string]string{"HOME": emptyHome}}, buffer)
	var output strings.Builder
	var last wire.ExecLine
	for line := range bytes.Lines(c.body) {
		last = wire.ExecLine{}
		check(json.Unmarshal(line, &last))
		output.WriteString(last.Data)
	}
	if last.ExitCode == nil || *last.ExitCode != 0 {
		panic(fmt.Sprintf("%s failed: %s", script, c.body[max(0, len(c.body)-2000):]))
	}
	return output.String(), c.took()
}

func (e endpoint) execOnRivet(script string, buffer []byte) (string, float64) {
	var config object
	check(json.Unmarshal(e.get("/v1/processes/config", nil).body, &config))
	config["maxOutputBytes"] = 2 * transferMiB << 20
	e.post("/v1/processes/config", config, nil)
	c := e.post("/v1/processes/run", object{"command": shell.Bash, "args": []string{"-lc", script}}, buffer)
	expect("the exit code", gjson.GetBytes(c.body, "exitCode").Raw, "0")
	return gjson.GetBytes(c.body, "stdout").Str, c.took()
}

func execAlone(script string, buffer []byte) (string, float64) {
	command := exec.Command(shell.Bash, "-lc", script)
	command.Env = []string{"PATH=" + harness.DefaultPath, "HOME=" + emptyHome}
	var c *capture
	took := timed(func() { c = captureOutput(command, nil, buffer) })
	return string(c.body), took
}

// execTrue alternates call by call, since the differences are a small part of a shell's start.
func execTrue() [][]float64 {
	ours, theirs := start(berthd, nil), start(rivet, nil)
	defer ours.stop()
	defer theirs.stop()
	var columns [3]samples
	for range 50 {
		for i, run := range []func(string, []byte) (string, float64){
			func(script string, buffer []byte) (string, float64) { return ours.exec("/v1", script, buffer) }, theirs.execOnRivet, execAlone,
		} {
			output, took := run("true", nil)
			expect("the output", output, "")
			columns[i] = append(columns[i], took)
		}
	}
	return [][]float64{{columns[0].median(), columns[1].median(), columns[2].median()}}
}

func upload(s *server) []float64 {
	content, path := roomy()[:transferMiB<<20], filepath.Join(s.dir, "upload")
	return []float64{medianOf(3, func() float64 {
		took := s.post("/v1/files?path="+path, content, nil).took()
		expect("the file's being whole", bytes.Equal(must(os.ReadFile(path)), content), true)
		check(os.Remove(path))
		return perSecond(transferMiB, took)
	})}
}
