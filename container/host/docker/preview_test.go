package docker_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/berth-run/berth/internal/test/rig"
)

const previewScript = `
turns:
  - steps:
      - run: |
          setsid nohup node -e 'http.createServer((asked, page) => page.end(asked.headers.host)).listen(3000, "localhost")' >/dev/null 2>&1 &
          until curl -so /dev/null localhost:3000; do sleep 0.05; done
      - { call: exposePreview, args: { port: 47080 } }
      - { call: exposePreview, args: { port: 3000 } }
      - say: Have a look.
`

func TestARunServesItsPreviewOnLoopbackUntilCtrlC(t *testing.T) {
	u := newUser(t)
	screen := u.InTerminal(u.Scripted(previewScript, "--image", testImage, "go")...)
	shown := screen.Answer("Ctrl-C ends the previews.", "")
	rig.Expect(t, shown, "port 47080 is one of berthd's own")
	found := regexp.MustCompile(`Port 3000 is at http://([a-z2-7]{26}\.localhost:(\d+))`).FindStringSubmatch(shown)
	if found == nil {
		t.Fatalf("there is no URL in:\n%s", shown)
	}
	get := func(address, host string) string {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+":"+found[2], nil)
		request.Host = host
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", string(body))
	}
	rig.Expect(t, get("127.0.0.1", found[1]), "^200 localhost:3000$")
	rig.Expect(t, get("127.0.0.1", "localhost:"+found[2]), "^404 ")
	rig.Expect(t, get("127.0.0.2", found[1]), "connection refused")
	screen.Answer("", "\x03")
	screen.Finish(0)
	rig.Expect(t, get("127.0.0.1", found[1]), "connection refused")
	if left := containersOf(t, u); len(left) > 0 {
		t.Errorf("the containers %v are left", left)
	}
}
