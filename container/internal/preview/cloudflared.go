package preview

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/internal/proc"
)

const (
	connectTimeout = 45 * time.Second
	// keptLogBytes is how much of the end of cloudflared's log an error quotes.
	keptLogBytes = 1024
)

var (
	// announcement is the line of a box in cloudflared's log. Its errors name api.trycloudflare.com, in no box.
	announcement = regexp.MustCompile(`\|\s+(https://[a-z0-9-]+\.trycloudflare\.com)\s`)
	registration = []byte("Registered tunnel connection")
)

// runCloudflared runs a quick tunnel to origin, and returns why it ended. It calls connected at most once.
func runCloudflared(life context.Context, family proc.Family, user proc.User, origin string, connected func(url string)) error {
	program, err := proc.LookPath("cloudflared", cmp.Or(os.Getenv("PATH"), proc.DefaultPath))
	if err != nil {
		return harness.Refuse(NoCloudflared,
			"the image has no cloudflared: use the default image, or add cloudflared to the build argument TOOLS")
	}
	life, stop := context.WithCancelCause(life)
	defer stop(nil)
	late := time.AfterFunc(connectTimeout, func() { stop(fmt.Errorf("it did not connect in %v", connectTimeout)) })
	defer late.Stop()
	log := &cloudflaredLog{connected: func(url string) {
		if late.Stop() {
			connected(url)
		}
	}}
	code, err := family.Run(life, proc.Spec{
		Path: program, User: user, Dir: "/",
		Args: []string{"tunnel", "--no-autoupdate", "--grace-period", "0s", "--metrics", "127.0.0.1:0", "--url", origin},
		// With no home, it reads no configuration that the agent wrote.
		Env: []string{"HOME=/nonexistent", "PATH=" + proc.DefaultPath},
	}, proc.Streams{Stdout: log, Stderr: log})
	if err == nil {
		err = fmt.Errorf("it exited with status %d", code)
	}
	return harness.Refuse(TunnelFailed, "cloudflared made no tunnel (%v): %s", err, bytes.TrimSpace(log.tail))
}

// A cloudflaredLog watches for the tunnel's URL, and then for its first connection, before which the URL fails.
type cloudflaredLog struct {
	connected func(url string)
	url       string
	tail      []byte
}

func (l *cloudflaredLog) Write(p []byte) (int, error) {
	l.tail = append(l.tail, p...)
	if found := announcement.FindSubmatch(l.tail); found != nil && l.url == "" {
		l.url = string(found[1])
	}
	if l.connected != nil && l.url != "" && bytes.Contains(l.tail, registration) {
		l.connected(l.url)
		l.connected = nil
	}
	l.tail = l.tail[max(0, len(l.tail)-keptLogBytes):]
	return len(p), nil
}
