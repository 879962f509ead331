package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
	"github.com/berth-run/berth/toolexec"
)

// daemonGrowth adds to growth the peak memory of the larger berthd, for a measure that has it.
var daemonGrowth = layout{append(growth.header, "Peak memory"), func(r row, c []samples) []string {
	return append(growth.cells(r, c), slices.Concat(c[2:]...).short(" MiB"))
}}

// onBerthd is atBothSizes with a new berthd for each.
func onBerthd(size int, take func(s *server, size int) []float64, names ...string) measure {
	var peak float64
	m := atBothSizes(size, func(size int) []float64 {
		s := start(berthd, nil)
		defer s.stop()
		values := take(s, size)
		peak = s.memory("VmHWM")
		return values
	}, names...)
	return measure{rows: m.rows, round: func() [][]float64 {
		round := m.round()
		for i := range round {
			round[i] = append(round[i], peak)
		}
		return round
	}}
}

func sizeMeasures(func(func())) []measure {
	return []measure{
		onBerthd(2, longPrompt, "A prompt of %s MiB"),
		onBerthd(1000, longHistory, "A history of %s messages: first run", "A history of %s messages: follow-up"),
		onBerthd(200, manyTools, "%s tools: first run", "%s tools: follow-up"),
		onBerthd(1, largeCall, "A host tool's arguments and result of %s MiB"),
		onBerthd(10, resultsOf(logLine), "%s MiB of tool results, plain"),
		onBerthd(10, resultsOf("\"\\\n\t\x1b"), "%s MiB of tool results, all escapes"),
		onBerthd(10, resultsOf("한국어와 日本語 😀"), "%s MiB of tool results, not ASCII"),
		onBerthd(50, manySecrets, "100,000 deltas with %s declared secrets"),
		onBerthd(100_000, replays, "Replay of %s events", "Replay of %s events, by the Go client",
			"The last 10 of %s events", "The last 10 of %s events, after a restart"),
		onBerthd(100, viewers, "%s viewers of 1,000 deltas"),
		atBothSizes(200, brokerOverhead, "What the key broker adds to a streamed call of %s KiB"),
		atBothSizes(20_000, throughCLI, "`berth run --host --json`, %s deltas"),
	}
}

// describe runs a request whose prompt is standin.Describe.
func (s *server) describe(request *harness.Request) (d standin.Description, took float64) {
	text, took := s.run(request, roomy()).text()
	check(json.Unmarshal([]byte(text), &d))
	return d, took
}

var describeScript = standin.Script(standin.Step{Do: standin.Describe})

func longPrompt(s *server, mib int) []float64 {
	prompt := describeScript + "\n" + filled(codeLine, mib<<20)
	d, took := s.describe(newRequest(prompt))
	expect("the prompt's hash", d.PromptHash, fmt.Sprintf("%x", sha256.Sum256([]byte(prompt))))
	return []float64{took}
}

// history is so many messages of 1 KiB.
func history(count int) (messages []harness.Message) {
	for i := range count {
		messages = append(messages, message([]string{"user", "assistant"}[i%2], filled(codeLine, 1<<10)))
	}
	return messages
}

func longHistory(s *server, count int) []float64 {
	request := newRequest(describeScript)
	request.Messages = append(history(count), request.Messages...)
	d, first := s.describe(request)
	expect("the number of earlier messages", strings.Count(d.Earlier, filled(codeLine, 1<<10)), count)
	return []float64{first, s.timeHi(request)}
}

// timeHi returns the milliseconds of a thread's trivial follow-ups.
func (s *server) timeHi(request *harness.Request) float64 {
	return medianOf(3, func() float64 { return s.run(followUp(request, standin.Script(sayHi)), nil).saying("hi") })
}

func manyTools(s *server, count int) []float64 {
	request := scripting(sayHi)
	for i := range count {
		schema := fmt.Sprintf(
			`{"type":"object","required":["id"],"properties":{"id":{"type":"string","description":"The id of record %d."},`+
				`"fields":{"type":"array","items":{"enum":["name","owner","status"]}},"limit":{"type":"integer","minimum":1}}}`,
			i,
		)
		request.Tools = append(request.Tools,
			toolexec.Descriptor{Name: fmt.Sprint("look_up_", i), Description: logLine, InputSchema: []byte(schema)})
	}
	// A run fails unless its agent offers every tool.
	return []float64{s.run(request, nil).saying("hi"), s.timeHi(request)}
}

// largeCallStep leaves it to the stand-in to check the result.
func largeCallStep(mib int) standin.Step {
	return standin.Step{Do: standin.TimeCalls, Text: "echo", Count: 1, Size: 1, Pieces: []string{filled(codeLine, mib<<20)}}
}

func largeCall(s *server, mib int) []float64 {
	return []float64{float64(timingIn(s.run(withEcho(scripting(largeCallStep(mib))), nil)).Total) / 1e6}
}

func resultsOf(text string) func(*server, int) []float64 {
	const size = 256 << 10
	return func(s *server, mib int) []float64 {
		count := mib << 20 / size
		c := s.run(scripting(standin.Step{Do: standin.Results, Count: count, Text: text, Size: size}), roomy())
		return []float64{c.results(count, filled(text, size))}
	}
}

// manySecrets has keys that begin alike, and like the deltas.
func manySecrets(s *server, count int) []float64 {
	const deltas = 100_000
	request := scripting(flood(deltas))
	request.Workspace.Secrets = map[string]harness.SecretRef{}
	for i := range count {
		name := fmt.Sprint("KEY_", i)
		request.Workspace.Secrets[name] = harness.SecretRef{Name: name}
		request.SecretValues[name] = "sk_live_" + rand.Text()
	}
	return []float64{s.run(request, roomy()).saying(strings.Repeat(word, deltas))}
}

// withoutKeepAlives returns a stream's events.
func withoutKeepAlives(c *capture) []byte {
	return bytes.ReplaceAll(c.body, []byte("\n\n"), []byte("\n"))
}

func replays(s *server, deltas int) []float64 {
	request := scripting(flood(deltas))
	c := s.run(request, roomy())
	c.saying(strings.Repeat(word, deltas))
	events := withoutKeepAlives(c)
	route := "/runs/" + request.RunID + "/events"
	count := bytes.Count(events, []byte("\n"))
	last := func(n int) float64 {
		replay := s.get(fmt.Sprint(route, "?lastSeq=", count-n-1), roomy())
		got := withoutKeepAlives(replay)
		expect("the replay's being the run's end", bytes.HasSuffix(events, got) && bytes.Count(got, []byte("\n")) == n, true)
		return replay.took()
	}
	var text strings.Builder
	byClient := timed(func() {
		for e, err := range (&client.Client{URL: s.url, Token: rig.Token}).Events(context.Background(), request.RunID, -1) {
			text.WriteString(must(e, err).Delta)
		}
	})
	expect("the client's text", text.String(), strings.Repeat(word, deltas))
	whole := last(count)
	end := medianOf(6, func() float64 { return last(10) })
	s.restart()
	return []float64{whole, byClient, end, last(10)}
}

// viewers times a flood from its start until every viewer, attached beforehand, has all of it.
func viewers(s *server, count int) []float64 {
	const deltas = 1000
	gate := filepath.Join(s.dir, "gate")
	request := scripting(standin.Step{Do: standin.Await, Text: gate}, flood(deltas))
	var attached, finished sync.WaitGroup
	captures := make([]*capture, count)
	for i := range captures {
		attached.Add(1)
		captures[i] = newCapture(bareEvents, roomy()[i<<18:(i+1)<<18:(i+1)<<18])
		captures[i].begun = attached.Done
		// A known run id starts nothing, and follows the run.
		finished.Go(func() { s.fetch(captures[i], http.MethodPost, "/run", must(json.Marshal(request))) })
	}
	attached.Wait()
	took := timed(func() {
		check(os.WriteFile(gate, nil, 0o644))
		finished.Wait()
	})
	captures[0].saying(strings.Repeat(word, deltas))
	for _, c := range captures {
		expect("a viewer's having what the first has", bytes.Equal(withoutKeepAlives(c), withoutKeepAlives(captures[0])), true)
	}
	return []float64{took}
}
