package main

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"

	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/internal/test/rig"
)

var agentLayout = layout{
	[]string{"Harness", "Cold one-shot", "First run", "First run after `/warm`", "Follow-up", "One-shot over follow-up"},
	func(r row, c []samples) []string {
		return []string{c[0].spread(r.unit), c[1].spread(r.unit), c[2].spread(r.unit), c[3].spread(r.unit), multiple(r.ratio(c[3], c[0]))}
	},
}

func agentMeasures(func(func())) (measures []measure) {
	for _, o := range oneShots {
		measures = append(measures, measure{rows: []row{{name: o.harness, unit: " ms"}}, round: func() [][]float64 {
			return [][]float64{append([]float64{o.firstText(), o.firstRun()}, o.afterWarm()...)}
		}})
	}
	return measures
}

func withRealAgents(kind side) *server {
	return start(kind, map[string]string{"PATH": rig.RealAgents()})
}

func (o oneShot) request() *harness.Request {
	request := withEcho(newRequest("hello"))
	request.Harness = o.harness
	request.Model = o.model
	return request
}

func (o oneShot) firstRun() float64 {
	s := withRealAgents(berthd)
	defer s.stop()
	return s.run(o.request(), nil).firstText()
}

// afterWarm returns the times to the first text of a first run, and of a follow-up.
func (o oneShot) afterWarm() []float64 {
	s := withRealAgents(berthd)
	request := o.request()
	defer s.stop()
	var record event.Record
	check(json.Unmarshal(s.post("/warm", request, nil).body, &record))
	expect("the status of /warm", record.Status, event.Completed)
	return []float64{s.run(request, nil).firstText(), s.timeFollowUps(request)}
}

func (o oneShot) followUps(kind side) trial {
	return func() []float64 {
		s := withRealAgents(kind)
		request := o.request()
		defer s.stop()
		s.run(request, nil).saying("hello")
		return []float64{s.timeFollowUps(request)}
	}
}

func (s *server) timeFollowUps(request *harness.Request) float64 {
	return timeTurns(func() float64 { return s.run(followUp(request, "again"), nil).firstText() })
}

// warmClaudeAlone is the floor of a follow-up: a process that has answered before, on a pipe.
func warmClaudeAlone() []float64 {
	home := openDir()
	defer os.RemoveAll(home)
	env := agentEnv(home)
	env["PATH"] = rig.RealAgents()
	command := exec.Command("env", "claude", "--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose",
		"--include-partial-messages", "--model="+oneShots[0].model)
	command.Env = proc.Environ(env)
	command.Dir = home
	input := must(command.StdinPipe())
	output := bufio.NewReader(must(command.StdoutPipe()))
	check(command.Start())
	turn := func() float64 {
		c := newCapture(streamJSON, nil)
		must(input.Write([]byte(`{"type":"user","message":{"role":"user","content":"again"}}` + "\n")))
		for kind := event.Type(""); kind != event.RunFinished; {
			line := must(output.ReadBytes('\n'))
			check(c.read(bytes.NewReader(line)))
			kind, _ = streamJSON(string(line))
		}
		return c.firstText()
	}
	turn()
	took := timeTurns(turn)
	check(input.Close())
	check(command.Wait())
	return []float64{took}
}
