package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
)

const (
	answerEvent  = "event: content_block_delta\ndata: {\"type\":\"content_block_delta\",\"delta\":{\"text\":\"" + word + "\"}}\n\n"
	answerEvents = 100
)

// streamingModel returns the URL of a model that does not even parse its requests.
var streamingModel = sync.OnceValue(func() string {
	return serve(func(ctx *fasthttp.RequestCtx) {
		ctx.SetContentType("text/event-stream")
		ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
			for range answerEvents {
				must(w.WriteString(answerEvent))
				check(w.Flush())
			}
		})
	})
})

// brokerOverhead calls the model directly and through the broker by turns, with the address and
// the placeholder that a run's agent was given.
func brokerOverhead(kib int) []float64 {
	s := start(berthd, map[string]string{"ANTHROPIC_BASE_URL": streamingModel()})
	defer s.stop()
	lent := filepath.Join(s.dir, "lent")
	gate := filepath.Join(s.dir, "gate")
	var run sync.WaitGroup
	run.Go(func() {
		script := fmt.Sprintf(`echo $ANTHROPIC_BASE_URL $ANTHROPIC_API_KEY >%[1]s.new && mv %[1]s.new %[1]s`, lent)
		s.run(scripting(standin.Step{Do: standin.Shell, Text: script}, standin.Step{Do: standin.Await, Text: gate}), nil).saying("")
	})
	defer run.Wait()
	defer func() { check(os.WriteFile(gate, nil, 0o644)) }()
	content, err := os.ReadFile(lent)
	for began := time.Now(); err != nil && time.Since(began) < rig.Patience; content, err = os.ReadFile(lent) {
		time.Sleep(time.Millisecond)
	}
	url, key, _ := strings.Cut(strings.TrimSpace(string(must(content, err))), " ")
	direct := newEndpoint(streamingModel())
	brokered := newEndpoint(url)
	brokered.token = key
	body := []byte(filled(logLine, kib<<10))
	call := func(e endpoint) float64 {
		c := e.fetch(newCapture(nil, nil), http.MethodPost, "/v1/messages", body)
		expect("the answer", string(c.body), strings.Repeat(answerEvent, answerEvents))
		return c.took()
	}
	return []float64{medianOf(60, func() float64 { return call(brokered) - call(direct) })}
}
