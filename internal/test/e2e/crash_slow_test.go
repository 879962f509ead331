//go:build slow

package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/test/rig"
)

func TestSlowContractAThreadCarriesOnFromACrashAtAnyMoment(t *testing.T) {
	const crashes = 3
	onEachHarness(t, `turns: [{steps: [{call: echo}, {run: "echo turn >> log"}, {say: fine}]}]`, func(t *testing.T, s *subject) {
		request := func(thread string) *harness.Request {
			r := inThread(thread, s.request("go on", rig.Echo()))
			r.Workdir = ""
			r.Workspace.Setup = []string{"git init -q; echo a > a"}
			r.Messages = append([]harness.Message{harness.UserMessage("the code word is plum")}, r.Messages...)
			return r
		}
		began := time.Now()
		s.Run(request("measured")).Succeeded()
		whole := time.Since(began)
		for n := range crashes {
			thread := fmt.Sprint(n)
			for _, session := range []string{"new", "resumed"} {
				moment := (time.Duration(n)*whole + rand.N(whole)) / crashes
				t.Logf("a crash %s into a run of %s, in a %s session", moment, whole, session)
				s.Begin(request(thread))
				time.Sleep(moment)
				crash(s.Berthd)
				began = time.Now()
				log := s.Start(t).Run(request(thread)).Succeeded().Said("fine")
				t.Logf("carried on in %s, with %d sessions lost", time.Since(began), len(log.Custom(event.SessionLost)))
				contains(t, "the changes", fmt.Sprint(log.Custom(event.FileChanged)), "+turn")
				equal(t, "mentions of the history", s.seen("the code word is plum"), 1)
				s.Restart(t)
			}
		}
	})
}
