package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
)

var noAuth = vars{"BERTH_TOKEN": "", "BERTH_AUTH": "none"}

func TestARequestFromTanStackWorksUnchanged(t *testing.T) {
	b, model := withModel(t, `turns: [{steps: [{call: echo, args: {text: ping}}, {say: "{{result}}"}]}]`)
	coordinator := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"result":{"url":%q,"authorized":%t,"call":%s}}`, r.URL, r.Header.Get("Authorization") == "Bearer marker-run-token", call)
	}))
	defer coordinator.Close()
	sent, err := exec.Command("node", rig.NodeScript("tanstack-request.mjs"), coordinator.URL+"/tool-exec/r?threadId=a%2Fb", "marker-run-token", "Use the tool.").Output()
	rig.Check(t, err)
	_, lines := b.Do("POST", "/run", sent)
	log := rig.NewLog(t, lines).Succeeded()
	log.Said(`{"url":"/tool-exec/r?threadId=a%2Fb","authorized":true,"call":{"name":"echo","args":{"text":"ping"}}}`)
	equal(t, "session events", len(log.Custom("claude-code.session-id")), 1)
	contains(t, "the model's request", string(model.Last().Body), "What is the code word?")
}

func TestWithoutAuthOnlyRunIsServedAndNotToTheAgent(t *testing.T) {
	rig.NeedRoot(t)
	b := withStandIn(t, noAuth, vars{"BERTH_HOST": ""})
	port := b.Client.URL[strings.LastIndexByte(b.Client.URL, ':')+1:]
	var probes strings.Builder
	for _, host := range []string{"127.0.0.1", "127.0.0.2", "::1"} {
		fmt.Fprintf(&probes, `bash -c 'exec 3<>/dev/tcp/%s/%s; printf "POST /run HTTP/1.0\r\n\r\n" >&3; head -1 <&3'; `, host, port)
	}
	request := does(step{Do: standin.Shell, Text: probes.String()})
	equal(t, "the agent's answers", strings.Count(b.Run(request).Succeeded().Text(), " 403 "), 3)
	expectRefusal(t, b, "GET", "/runs/"+request.RunID, nil, 404, "not_found", "route")
	expectRefusal(t, b, "POST", "/runs/"+request.RunID+"/cancel", nil, 404, "not_found", "route")
}

func TestWithoutAuthANewRunReplacesAnUnreadOne(t *testing.T) {
	rig.NeedRoot(t)
	b := withStandIn(t, noAuth)
	abandoned := does(say("working"), step{Do: standin.Sleep, Millis: 600_000})
	conn := dial(t, b)
	sent := body(t, abandoned)
	fmt.Fprintf(conn, "POST /run HTTP/1.1\r\nHost: runner\r\nContent-Length: %d\r\n\r\n%s", len(sent), sent)
	for lines := bufio.NewScanner(conn); lines.Scan() && !strings.Contains(lines.Text(), "working"); {
		continue
	}
	expectRefusal(t, b, "POST", "/run", body(t, does()), 409, "thread_busy", "busy")
	conn.Close()
	next := does(say("next"))
	rig.Eventually(t, "the next run is accepted", func() bool {
		status, _ := b.Do("POST", "/run", body(t, next))
		return status == 200
	})
	b.Run(next).Succeeded().Said("next")
	b.Run(abandoned).Ended(event.Aborted)
}
