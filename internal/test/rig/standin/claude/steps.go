package main

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/berth-run/berth/internal/test/rig/standin"
)

const deltasPerMessage = 100

func repeated(step standin.Step) string { return strings.Repeat(step.Text, step.Size/len(step.Text)) }

func pause(step standin.Step) { time.Sleep(time.Duration(step.Millis * float64(time.Millisecond))) }

func (a *agent) take(step standin.Step) {
	switch step.Do {
	case standin.Say:
		a.say(step.Pieces...)
	case standin.Begin:
		message := a.beginText()
		for _, piece := range step.Pieces {
			a.write(a.textDelta(message, piece))
		}
	case standin.Print:
		a.print(step)
	case standin.Flood:
		a.flood(repeated(step), step.Count)
	case standin.Paced:
		a.paced(step)
	case standin.Results:
		content := quote(repeated(step))
		for range step.Count {
			a.toolResult(a.toolUse("Bash", "{}"), content, false)
		}
	case standin.OpenTool:
		a.openTool = a.toolUse("Bash", step.Pieces...)
	case standin.CloseTool:
		a.toolResult(a.openTool, quote(step.Text), false)
	case standin.Call:
		id := a.toolUse("mcp__host__"+step.Text, "{}")
		check(a.out.Flush())
		text, failed := a.bridge.dial().call(callParams(step.Text, ping))
		a.toolResult(id, quote(text), failed)
	case standin.TimeCalls:
		a.say(string(quote(a.bridge.timeCalls(step.Text, cmp.Or(strings.Join(step.Pieces, ""), ping), step.Count, step.Size))))
	case standin.Describe:
		a.say(string(quote(a.describe())))
	case standin.Result:
		a.result()
	case standin.Blurt:
		a.blurt(step.Size)
	case standin.IgnoreBridge:
		a.ignoreBridge = true
	default:
		a.misbehave(step)
	}
}

// misbehave takes the steps that act on the process and not on its output.
func (a *agent) misbehave(step standin.Step) {
	switch step.Do {
	case standin.Shell:
		output, _ := exec.Command("/bin/sh", "-c", step.Text).CombinedOutput() // the output tells
		a.say(string(output))
	case standin.Sleep:
		pause(step)
	case standin.Await:
		for _, err := os.Stat(step.Text); err != nil; _, err = os.Stat(step.Text) {
			time.Sleep(2 * time.Millisecond)
		}
	case standin.Hang:
		signal.Ignore(syscall.SIGTERM)
		time.Sleep(time.Hour)
	case standin.Exit:
		fmt.Fprint(os.Stderr, step.Text)
		os.Exit(step.Count)
	case standin.Kill:
		check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
		time.Sleep(time.Hour)
	default:
		check(fmt.Errorf("unknown action %q", step.Do))
	}
}

func (a *agent) print(step standin.Step) {
	if step.Count != 1 {
		must(a.out.Write(step.Bytes))
		return
	}
	for i := range step.Bytes {
		must(os.Stdout.Write(step.Bytes[i : i+1]))
		time.Sleep(50 * time.Microsecond)
	}
}

func (a *agent) flood(text string, count int) {
	for ; count > 0; count -= deltasPerMessage {
		message := a.beginText()
		delta := a.textDelta(message, text)
		for range min(count, deltasPerMessage) {
			a.write(delta)
		}
		a.endText(message, strings.Repeat(text, min(count, deltasPerMessage)))
	}
}

func (a *agent) paced(step standin.Step) {
	message := a.beginText()
	before, after, _ := strings.Cut(a.textDelta(message, "NOW"), "NOW")
	for range step.Count {
		check(a.out.Flush())
		pause(step)
		a.write(before + strconv.FormatInt(time.Now().UnixNano(), 10) + " " + after)
	}
	a.endText(message, "(not repeated)")
}

func (a *agent) describe() standin.Description {
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	return standin.Description{
		PID: os.Getpid(), UID: os.Geteuid(), Dir: must(os.Getwd()), Args: os.Args[1:], Env: os.Environ(),
		PromptHash: hash(a.prompt), SystemHash: hash(a.system), Earlier: a.earlier,
	}
}

func (a *agent) blurt(size int) {
	id := a.toolUse("Bash", "{}")
	check(a.out.Flush())
	var all bytes.Buffer
	a.out = bufio.NewWriter(&all)
	a.toolResult(id, quote(strings.Repeat("x", size)), false)
	a.result()
	check(a.out.Flush())
	check(syscall.SetNonblock(syscall.Stdout, true))
	_, _ = syscall.Write(syscall.Stdout, all.Bytes()) // dropping the rest is the fault being shown
	os.Exit(0)
}
