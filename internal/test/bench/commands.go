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

	"github.com/berth-run/berth/container/wire"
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
	return []measure{
		byTurns([]row{
			{name: "Exec output, 256 MiB of text", unit: " MiB/s", higherWins: true, goal: times(2)},
			{name: "Peak memory for that output", unit: " MiB", goal: goal{"under 32 MiB", func(o outcome) bool { return o.berth < 32 }}},
		}, on(berthd, func(s *server) []float64 {
			return []float64{outputRate(s.executor("/v1"), transferMiB), s.memory("VmHWM")}
		}), on(rivet, func(s *server) []float64 {
			return []float64{outputRate(s.execOnRivet, transferMiB), s.memory("VmHWM")}
		}), func() []float64 { return []float64{outputRate(execAlone, transferMiB)} }),
		brief(measure{round: execTrue, rows: []row{{
			name: "Exec of `true`", unit: " ms", goal: goal{"floor + 1 ms", func(o outcome) bool { return o.berth <= o.floor+1 }},
		}}}),
		byTurns([]row{{
			name: "Upload, 256 MiB, atomic", unit: " MiB/s", higherWins: true,
			goal: goal{"within 10% of the floor", func(o outcome) bool { return o.berth >= 0.9*o.floor }},
		}}, on(berthd, upload), nil, on(bareUpload, upload)),
	}
}

// An executor returns a script's output, and the milliseconds to its end.
type executor func(script string, buffer []byte) (string, float64)

// outputRate returns the MiB a second at which a file is printed. A program that made up the
// text would compete for the cores.
func outputRate(run executor, mib int) float64 {
	path, _ := run(fmt.Sprintf("f=$(mktemp) && yes %s | head -c %d >$f && printf %%s $f", proc.ShellQuote(logLine), mib<<20), nil)
	defer run("rm "+proc.ShellQuote(path), nil)
	output, took := run("cat "+proc.ShellQuote(path), roomy())
	expect("the output", output, strings.Repeat(logLine+"\n", mib<<20/len(logLine))[:mib<<20])
	return perSecond(mib, took)
}

// executor uses the exec-stream below routes.
func (e endpoint) executor(routes string) executor {
	return func(script string, buffer []byte) (string, float64) {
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
}

func (e endpoint) execOnRivet(script string, buffer []byte) (string, float64) {
	var config object
	check(json.Unmarshal(e.get("/v1/processes/config", nil).body, &config))
	config["maxOutputBytes"] = 2 * transferMiB << 20
	e.post("/v1/processes/config", config, nil)
	c := e.post("/v1/processes/run", object{"command": "/bin/bash", "args": []string{"-lc", script}}, buffer)
	expect("the exit code", gjson.GetBytes(c.body, "exitCode").Raw, "0")
	return gjson.GetBytes(c.body, "stdout").Str, c.took()
}

func execAlone(script string, buffer []byte) (string, float64) {
	command := exec.Command("/bin/bash", "-lc", script)
	command.Env = []string{"PATH=" + proc.DefaultPath, "HOME=" + emptyHome}
	var c *capture
	took := timed(func() { c = captureOutput(command, nil, buffer) })
	return string(c.body), took
}

// execTrue alternates call by call, since the differences are a small part of a shell's start.
func execTrue() [][]float64 {
	ours := start(berthd, nil)
	theirs := start(rivet, nil)
	defer ours.stop()
	defer theirs.stop()
	var columns [3]samples
	for range 50 {
		for i, run := range []executor{ours.executor("/v1"), theirs.execOnRivet, execAlone} {
			output, took := run("true", nil)
			expect("the output", output, "")
			columns[i] = append(columns[i], took)
		}
	}
	return [][]float64{{columns[0].median(), columns[1].median(), columns[2].median()}}
}

func upload(s *server) []float64 {
	content := roomy()[:transferMiB<<20]
	path := filepath.Join(s.dir, "upload")
	return []float64{medianOf(3, func() float64 {
		took := s.post("/v1/files?path="+path, content, nil).took()
		expect("the file's being whole", bytes.Equal(must(os.ReadFile(path)), content), true)
		check(os.Remove(path))
		return perSecond(transferMiB, took)
	})}
}
