package main

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/rig"
	"github.com/berth-run/berth/internal/rig/standin"
	"github.com/berth-run/berth/toolexec"
)

var measures = append([]measure{
	{name: "Follow-up run, real Claude Code: POST to first text", unit: " ms", goal: 5, agents: rig.RealAgents, take: followUp("claude-code", "claude-sonnet-4-5")},
	{name: "Start to healthy", unit: " ms", goal: 19, take: func(r *runner) float64 { return milliseconds(r.startup) }},
	{name: "Idle memory", unit: " MiB", goal: 4.7, take: idleMemory},
	{name: "Peak memory, 32 runs at once", unit: " MiB", goal: 5.5, take: concurrentMemory},
	{name: "Peak memory, three runs of 200,000 deltas", unit: " MiB", goal: 36, take: floodMemory},
	{name: "Trivial run in a new thread", unit: " ms", goal: 3, take: trivialRun},
	{name: "Text deltas a second", higherWins: true, goal: 12, take: func(r *runner) float64 { return floodDeltas / flood(r).Seconds() }},
	{name: "1 MiB tool results", unit: " MiB/s", higherWins: true, goal: 2, take: bigResults},
	{name: "Delay from the CLI's write to the client's read, p99", unit: " ms", goal: 2, take: delay},
	{name: "Host tool call, p50", unit: " ms", goal: 4.3, take: func(r *runner) float64 {
		return milliseconds(time.Duration(timeCalls(r, 2000, 1).Median))
	}},
	{name: "Host tool calls a second, 16 at once", higherWins: true, goal: 10, take: func(r *runner) float64 {
		const calls = 4000
		return calls / time.Duration(timeCalls(r, calls, 16).Total).Seconds()
	}},
}, warmMeasures()...)

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// roomy is touched beforehand, so that a large response costs the client no page faults.
var roomy = sync.OnceValue(func() []byte { return bytes.Repeat([]byte{1}, 256<<20) })

func followUp(harnessName, model string) func(*runner) float64 {
	return func(r *runner) float64 {
		request := r.request("hello")
		request.Harness, request.Model = harnessName, model
		return timeFollowUps(r, request)
	}
}

func timeFollowUps(r *runner, request *harness.Request) float64 {
	request.Tools = []toolexec.Descriptor{rig.Echo().Descriptor}
	var samples []float64
	for range 8 {
		var first time.Time
		c := r.run(request, nil)
		c.each(event.TextMessageContent, func(_ gjson.Result, at time.Time) { first = cmp.Or(first, at) })
		text, _ := c.text()
		expect("the answer", text, "hello")
		samples = append(samples, milliseconds(first.Sub(c.sent)))
		request.RunID, request.ToolExecToken = uuid.NewString(), uuid.NewString()
		request.Messages = append(request.Messages, harness.Message{Role: "assistant", Content: harness.Content{{Type: "text", Content: text}}}, userMessage("again"))
		time.Sleep(200 * time.Millisecond) // the user reads the answer
	}
	return median(samples[1:])
}

// userMessage is in TanStack's form, which both sides read.
func userMessage(text string) harness.Message {
	return harness.Message{Role: "user", Content: harness.Content{{Type: "text", Content: text}}}
}

func idleMemory(r *runner) float64 {
	time.Sleep(time.Second)
	return r.memory("VmRSS")
}

func concurrentMemory(r *runner) float64 {
	const deltas, word = 100, "a delta "
	var runs sync.WaitGroup
	for range 32 {
		runs.Go(func() {
			steps := []standin.Step{{Do: standin.Call, Text: "echo"}}
			for range 10 {
				steps = append(steps, standin.Step{Do: standin.Flood, Count: deltas, Text: word, Size: len(word)}, standin.Step{Do: standin.Sleep, Millis: 200})
			}
			request := r.request(standin.Script(steps...))
			request.Tools = []toolexec.Descriptor{rig.Echo().Descriptor}
			text, _ := r.run(request, nil).text()
			expect("the text", text, strings.Repeat(word, 10*deltas))
		})
	}
	runs.Wait()
	return r.memory("VmHWM")
}

const floodDeltas = 200_000

func flood(r *runner) time.Duration {
	const word = "sixteen letters "
	text, took := r.run(r.request(standin.Script(standin.Step{Do: standin.Flood, Count: floodDeltas, Text: word, Size: len(word)})), roomy()).text()
	expect("the text", text, strings.Repeat(word, floodDeltas))
	return took
}

func floodMemory(r *runner) float64 {
	for range 3 {
		flood(r)
	}
	return r.memory("VmHWM")
}

func trivialRun(r *runner) float64 {
	var samples []float64
	for range 60 {
		text, took := r.run(r.request(standin.Script(standin.Step{Do: standin.Say, Pieces: []string{"hi"}})), nil).text()
		expect("the text", text, "hi")
		samples = append(samples, milliseconds(took))
	}
	return median(samples[10:])
}

func bigResults(r *runner) float64 {
	const count, line = 100, "\tif err != nil { return fmt.Errorf(\"open %s: %w\", path, err) }\r\n"
	want, arrived := strings.Repeat(line, 1<<20/len(line)), 0
	c := r.run(r.request(standin.Script(standin.Step{Do: standin.Results, Count: count, Text: line, Size: 1 << 20})), roomy())
	took := c.each(event.ToolCallResult, func(e gjson.Result, _ time.Time) {
		expect("a result", e.Get("content").Str, want)
		arrived++
	})
	expect("the number of results", arrived, count)
	return count / took.Seconds()
}

func delay(r *runner) float64 {
	const count = 1500
	var samples []float64
	message := standin.Step{Do: standin.Paced, Count: 100, Millis: 2}
	c := r.run(r.request(standin.Script(slices.Repeat([]standin.Step{message}, count/message.Count)...)), roomy())
	c.each(event.TextMessageContent, func(e gjson.Result, at time.Time) {
		written := must(strconv.ParseInt(strings.TrimSpace(e.Get("delta").Str), 10, 64))
		samples = append(samples, milliseconds(at.Sub(time.Unix(0, written))))
	})
	expect("the number of deltas", len(samples), count)
	return quantile(samples, 0.99)
}

func timeCalls(r *runner, count, atOnce int) (timing standin.Timing) {
	request := r.request(standin.Script(standin.Step{Do: standin.TimeCalls, Text: "echo", Count: count, Size: atOnce}))
	request.Tools = []toolexec.Descriptor{rig.Echo().Descriptor}
	text, _ := r.run(request, nil).text()
	check(json.Unmarshal([]byte(text), &timing))
	return timing
}
