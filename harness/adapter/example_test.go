package adapter_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/adapter/jsonl"
	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/runner"
)

// parrot drives a CLI that prints {"ready":true}, reads {"ask":TEXT}, and prints {"answer":TEXT}.
type parrot struct{}

func (parrot) Info() harness.Info           { return harness.Info{Name: "parrot", Program: "parrot"} }
func (parrot) Vendor(string) *broker.Vendor { return nil }
func (parrot) Check(*harness.Request) error { return nil }

func (parrot) Launch(config *adapter.SessionConfig, send func(any)) ([]string, adapter.Conversation, error) {
	return []string{"--model", config.Model}, conversation{send}, nil
}

type conversation struct{ send func(any) }

func (conversation) Open(*adapter.Turn) {}
func (conversation) Interrupt()         {}

func (c conversation) Prompt(_ *adapter.Turn, prompt []harness.Part) {
	c.send(map[string]string{"ask": prompt[len(prompt)-1].Text})
}

func (conversation) Translate(turn *adapter.Turn, line *jsonl.Line) {
	if line.Root.Get("ready").Bool() {
		turn.Ready()
		return
	}
	text := turn.StartText(nil)
	text.Deltas(line.Text(line.Root.Get("answer")))
	text.Close()
	turn.Finish(nil)
}

// An adapter can be tried on recorded output, with no process.
func Example() {
	replay := runner.Replay{Adapter: parrot{}, Config: &adapter.SessionConfig{StateDir: os.TempDir()}}
	events, sent, err := replay.Play(strings.NewReader(`{"ready":true}` + "\n" + `{"answer":"hello"}` + "\n"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(sent[0])
	for line := range strings.Lines(events) {
		e, _ := event.Parse([]byte(line))
		fmt.Println(strings.TrimSpace(string(e.Type) + " " + e.Delta))
	}
	// Output:
	// {"ask":"hello"}
	// RUN_STARTED
	// TEXT_MESSAGE_START
	// TEXT_MESSAGE_CONTENT hello
	// TEXT_MESSAGE_END
	// RUN_FINISHED
}
