package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
)

func TestEventsResumeFromTheCursorAndDropALineThatWasCutOff(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, p protocol) {
		s := serve(t,
			cutAfter(p.frames(0, 2)+strings.TrimRight(p.frames(2, 3), "\n")),
			answer(http.StatusServiceUnavailable, "restarting"),
			ok(p.frames(2, 4)))
		expectLog(t, p.to(t, s).Events(t.Context(), "r", -1), 0)
		s.expect(t, fmt.Sprintf(p.eventsRequest, -1), fmt.Sprintf(p.eventsRequest, 1), fmt.Sprintf(p.eventsRequest, 1))
	})
}

func TestAStreamThatEndsEarlyIsResumedUnlessTheRunIsOver(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, p protocol) {
		for _, record := range []string{`{"status":"running","lastSeq":1}`, `{"status":"completed","lastSeq":3}`} {
			s := serve(t, ok(p.frames(1, 2)), ok(record), ok(p.frames(2, 4)))
			expectLog(t, p.to(t, s).Events(t.Context(), "r", 0), 1)
		}
		s := serve(t, ok(""), ok(`{"status":"completed","lastSeq":3}`))
		expectLog(t, p.to(t, s).Events(t.Context(), "r", 3), 4)
	})
}

func TestBerthdIsSentTheRunAgainUntilAnEventArrives(t *testing.T) {
	s := serve(t, cutAfter("\n"), cutAfter(direct.frames(0, 1)), ok(direct.frames(1, 4)))
	expectLog(t, direct.to(t, s).Run(t.Context(), newRequest()), 0)
	s.expect(t, "POST /run", "POST /run", "GET /runs/r/events?lastSeq=0")
}

func TestAWorkerIsSentTheRunAgainUntilItAccepts(t *testing.T) {
	s := serve(t, answer(http.StatusBadGateway, ""), answer(http.StatusAccepted, "{}"), cutAfter(""), ok(throughWorker.frames(0, 4)))
	expectLog(t, throughWorker.to(t, s).Run(t.Context(), newRequest()), 0)
	stream := fmt.Sprintf(throughWorker.eventsRequest, -1)
	s.expect(t, "POST /runs", "POST /runs", stream, stream)
}

func TestARefusedRunIsNotSentAgain(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, p protocol) {
		s := serve(t, answer(http.StatusConflict, `{"error":"a run is in progress","code":"thread_busy"}`))
		err := p.to(t, s).Start(t.Context(), newRequest())
		if !client.Declined(err) || !client.HasCode(err, harness.ThreadBusy) || len(s.seen()) != 1 {
			t.Errorf("got %v after %q", err, s.seen())
		}
	})
}

func TestReconnectingEndsAfterPatienceOrWithTheContext(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, p protocol) {
		s := serve(t, answer(http.StatusBadGateway, "no origin"))
		_, err := read(t, p.connect(t, s.URL, 200*time.Millisecond).Events(t.Context(), "r", -1), 0)
		expectError(t, err, "no origin (HTTP 502)")
		if client.Declined(err) || len(s.seen()) < 2 {
			t.Errorf("got %v after %d requests", err, len(s.seen()))
		}

		ctx, cancel := context.WithCancel(t.Context())
		s = serve(t, func(w http.ResponseWriter, _ *http.Request) {
			cancel()
			w.WriteHeader(http.StatusBadGateway)
		})
		if _, err := read(t, p.to(t, s).Events(ctx, "r", -1), 0); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v after the context ended", err)
		}
	})
}

func TestALineThatIsNoEventEndsTheSequence(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, p protocol) {
		for _, bad := range []string{"<html>\n", p.frame(1, `{"type":`), strings.Repeat("x", 2*event.MaxLineBytes)} {
			s := serve(t, ok(p.frames(0, 1)+bad))
			lines, err := read(t, p.to(t, s).Events(t.Context(), "r", -1), 0)
			expectError(t, err, "not the next event")
			if len(lines) != 1 || len(s.seen()) != 1 {
				t.Errorf("got %q after %q", lines, s.seen())
			}
		}
	})
}

func TestLeavingTheLoopDisconnectsAndCancelsNothing(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, p protocol) {
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, p.frames(0, 2))
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		})
		for range p.to(t, s).Events(t.Context(), "r", -1) {
			break
		}
		s.Close() // it waits for the handler
		s.expect(t, fmt.Sprintf(p.eventsRequest, -1))
	})
}

func TestAWorkersFramesMayBeSpeltInAnyWay(t *testing.T) {
	s := serve(t, ok(fmt.Sprintf(`data: {"chunk":%s,"seq":0}

data: {"record":{"lastSeq":9,"error":{"message":"\ud800"}},"type":"status"}

data: {"seq":1,"chunk":%s,"more":{"chunk":1}}

data:{ "seq" : 2, "chunk" : %s }

data: {"type":"event","seq":3,"chunk":%s}

`, runLog[0], runLog[1], runLog[2], runLog[3])))
	expectLog(t, throughWorker.to(t, s).Events(t.Context(), "r", -1), 0)
}

func TestAWorkersEventOutOfOrderIsAnError(t *testing.T) {
	for _, frame := range []string{`{"seq":0,"chunk":%s}`, `{"seq":10,"chunk":%s}`, `{"chunk":%s,"seq":2}`, `{"chunk":%s}`} {
		s := serve(t, ok(throughWorker.frames(0, 1)+"data: "+fmt.Sprintf(frame, runLog[1])+"\n\n"))
		_, err := read(t, throughWorker.to(t, s).Events(t.Context(), "r", -1), 0)
		expectError(t, err, "event 1 was due")
	}
}

func TestAWorkerGetsARunsSettingsAsChoices(t *testing.T) {
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, want := range []string{`"threadId":"t 1"`, `"runId":"r"`, `"choices":{"model":"opus","setup":["npm ci"]}`} {
			if !strings.Contains(string(body), want) {
				t.Errorf("%s lacks %s", body, want)
			}
		}
	}, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
			fmt.Fprint(w, throughWorker.frames(0, 4))
		} else {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	request := newRequest()
	request.ThreadID = "t 1"
	request.Workdir = "/workspace/shop"
	request.Model = "opus"
	request.Workspace.Setup = []string{"npm ci"}
	expectLog(t, throughWorker.to(t, s).Run(t.Context(), request), 0)
}

func TestWhatAWorkerWouldIgnoreIsRefusedBeforeAnyRequest(t *testing.T) {
	s := serve(t, answer(http.StatusBadRequest, ""))
	for _, request := range []*harness.Request{
		{SecretValues: map[string]string{"KEY": "value"}}, {ThreadID: "another"}, {Workdir: "/elsewhere"},
	} {
		expectError(t, throughWorker.to(t, s).Start(t.Context(), request), "leave them out of the request")
	}
	s.expect(t)
}

func BenchmarkEvents(b *testing.B) {
	const count = 10_000
	for _, p := range []protocol{direct, throughWorker} {
		b.Run(p.name, func(b *testing.B) {
			var body strings.Builder
			for seq := range count {
				body.WriteString(p.frame(seq, `{"type":"TEXT_MESSAGE_CONTENT","timestamp":1700000000000,"messageId":"m1","delta":"word "}`))
			}
			api := p.to(b, serve(b, ok(body.String()+p.frame(count, runLog[3]))))
			for b.Loop() {
				for _, err := range api.Events(b.Context(), "r", -1) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
