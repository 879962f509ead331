package main

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/internal/test/rig/standin"
)

func goalMeasures(func(func())) []measure {
	claude := oneShots[0]
	return append([]measure{
		byTurns([]row{{name: "Follow-up run, real Claude Code: POST to first text", unit: " ms", goal: times(5)}},
			claude.followUps(berthd), claude.followUps(tanstack), warmClaudeAlone),
		brief(byTurns([]row{
			{name: "Start to healthy", unit: " ms", goal: times(19)},
			{name: "Idle memory", unit: " MiB", goal: times(4.7)},
		}, on(berthd, idle), on(tanstack, idle), on(bareBridge, idle))),
		byTurns([]row{{name: "CPU time in an idle second, with a warm session", unit: " ms"}}, on(berthd, idleCPU), nil, nil),
		byTurns([]row{{name: "Peak memory, 32 runs at once", unit: " MiB", goal: times(5.5)}},
			on(berthd, concurrentMemory), on(tanstack, concurrentMemory), nil),
		brief(runners(row{name: "Trivial run in a new thread", unit: " ms", goal: times(3)}, trivialRun)),
		byTurns([]row{
			{name: "Text deltas a second", higherWins: true, goal: times(12)},
			{name: "Peak memory, three runs of 200,000 deltas", unit: " MiB", goal: times(36)},
		}, on(berthd, floodsAndMemory), on(tanstack, floodsAndMemory), func() []float64 { return []float64{floods(pipe{})} }),
		runners(row{name: "1 MiB tool results", unit: " MiB/s", higherWins: true, goal: times(2)}, bigResults),
		runners(row{name: "Delay from the CLI's write to the client's read, p99", unit: " ms", goal: times(2)}, delay),
		bridges(),
	}, commandMeasures()...)
}

// runners sets berthd against TanStack's runner and a pipe.
func runners(r row, take func(runner) float64) measure {
	served := func(s *server) []float64 { return []float64{take(s)} }
	return byTurns([]row{r}, on(berthd, served), on(tanstack, served), func() []float64 { return []float64{take(pipe{})} })
}

func idle(s *server) []float64 {
	time.Sleep(500 * time.Millisecond)
	return []float64{s.startup, s.memory("VmRSS")}
}

func idleCPU(s *server) []float64 {
	s.run(withEcho(scripting(standin.Step{Do: standin.Call, Text: "echo"}, sayHi)), nil).saying("hi")
	time.Sleep(200 * time.Millisecond)
	before := s.cpu()
	time.Sleep(time.Second)
	return []float64{s.cpu() - before}
}

func concurrentMemory(s *server) []float64 {
	const bursts, deltas = 10, 100
	steps := slices.Repeat([]standin.Step{flood(deltas), {Do: standin.Sleep, Millis: 200}}, bursts)
	steps = slices.Insert(steps, 0, standin.Step{Do: standin.Call, Text: "echo"})
	var runs sync.WaitGroup
	for range 32 {
		runs.Go(func() { s.run(withEcho(scripting(steps...)), nil).saying(strings.Repeat(word, bursts*deltas)) })
	}
	runs.Wait()
	return []float64{s.memory("VmHWM")}
}

func trivialRun(r runner) float64 {
	return medianOf(60, func() float64 { return r.run(scripting(sayHi), nil).saying("hi") })
}

func floods(r runner) float64 {
	const deltas = 200_000
	return medianOf(3, func() float64 {
		return perSecond(deltas, r.run(scripting(flood(deltas)), roomy()).saying(strings.Repeat(word, deltas)))
	})
}

func floodsAndMemory(s *server) []float64 { return []float64{floods(s), s.memory("VmHWM")} }

func bigResults(r runner) float64 {
	const count = 100
	c := r.run(scripting(standin.Step{Do: standin.Results, Count: count, Text: codeLine, Size: 1 << 20}), roomy())
	return perSecond(count, c.results(count, filled(codeLine, 1<<20)))
}

// paced is so many deltas, a hundred to a message.
func paced(deltas int, gapMillis float64) []standin.Step {
	return slices.Repeat([]standin.Step{{Do: standin.Paced, Count: 100, Millis: gapMillis}}, deltas/100)
}

func delay(r runner) float64 {
	const deltas = 1000
	return r.run(scripting(paced(deltas, 1)...), roomy()).delays(deltas).quantile(0.99)
}

func bridges() measure {
	const calls = 4000
	take := func(r runner) []float64 {
		timeCalls := func(count, atOnce int) standin.Timing {
			return timingIn(r.run(withEcho(scripting(standin.Step{Do: standin.TimeCalls, Text: "echo", Count: count, Size: atOnce})), nil))
		}
		return []float64{
			milliseconds(time.Duration(timeCalls(calls/4, 1).Median)),
			calls / time.Duration(timeCalls(calls, 16).Total).Seconds(),
		}
	}
	served := func(s *server) []float64 { return take(s) }
	return byTurns([]row{
		{name: "Host tool call, p50", unit: " ms", goal: times(4.3)},
		{name: "Host tool calls a second, 16 at once", higherWins: true, goal: times(10)},
	}, on(berthd, served), on(tanstack, served), on(bareBridge, func(s *server) []float64 { return take(pipeTo(s)) }))
}

// timingIn returns what a run of standin.TimeCalls said.
func timingIn(c *capture) (timing standin.Timing) {
	text, _ := c.text()
	check(json.Unmarshal([]byte(text), &timing))
	return timing
}
