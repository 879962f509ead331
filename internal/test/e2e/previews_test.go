package e2e_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/internal/test/rig"
)

// startDevServer serves only those who call it localhost, as Vite and its kind do. It returns its port.
func startDevServer(t *testing.T, address string, handle http.HandlerFunc) int {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	rig.Check(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	host := fmt.Sprint("localhost:", port)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origin := r.Header.Get("Origin"); r.Host != host || origin != "" && origin != "http://"+host {
			http.Error(w, "blocked", http.StatusForbidden)
			return
		}
		handle(w, r)
	})}}
	server.Start()
	t.Cleanup(server.Close)
	return port
}

// echo repeats a WebSocket's messages, and describes any other request.
func echo(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") == "" {
		fmt.Fprintln(w, r.Method, r.RequestURI)
		_ = r.Header.Write(w)
		return
	}
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"vite-hmr"}})
	if err != nil {
		return
	}
	defer socket.CloseNow()
	for kind, message, err := socket.Read(r.Context()); err == nil; kind, message, err = socket.Read(r.Context()) {
		_ = socket.Write(r.Context(), kind, message)
	}
}

// A site is a preview as a browser has it.
type site struct {
	t *testing.T
	// address is where requests go, and origin what the browser calls that.
	address, origin string
}

func throughAPI(t *testing.T, b *rig.Berthd, port int) site {
	handler, err := b.Client.PreviewHandler(port)
	rig.Check(t, err)
	front := httptest.NewServer(handler)
	t.Cleanup(front.Close)
	return site{t, front.URL, "http://preview.example"}
}

// A standInTunnel is what the stand-in for cloudflared tells in its URL.
type standInTunnel struct {
	site
	port, pid, uid int
}

func throughTunnel(t *testing.T, b *rig.Berthd, port int) (tunnel standInTunnel) {
	t.Helper()
	opened, err := b.Client.OpenQuickTunnel(t.Context(), port)
	rig.Check(t, err)
	_, err = fmt.Sscanf(opened.URL, "https://%d-%d-%d.trycloudflare.com", &tunnel.port, &tunnel.pid, &tunnel.uid)
	rig.Check(t, err)
	tunnel.site = site{t, fmt.Sprint("http://127.0.0.1:", tunnel.port), opened.URL}
	return tunnel
}

func withCloudflared(t *testing.T) (b *rig.Berthd, program string) {
	dir := rig.Dir(t)
	program = rig.WriteFile(t, dir, "cloudflared", string(rig.Cloudflared))

	return withStandIn(t, vars{"PATH": dir + ":" + rig.StandInAgent()}), program
}

func (s site) host() string { return s.origin[strings.Index(s.origin, "//")+2:] }

// open takes headers as names and values in turn.
func (s site) open(ctx context.Context, method, target string, body io.Reader, headers ...string) *http.Response {
	s.t.Helper()
	request, err := http.NewRequestWithContext(ctx, method, s.address+target, body)
	rig.Check(s.t, err)
	request.Host = s.host()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	rig.Check(s.t, err)
	return response
}

// fetch returns the status, the headers and the body, as text.
func (s site) fetch(method, target string, body io.Reader, headers ...string) string {
	s.t.Helper()
	response := s.open(s.t.Context(), method, target, body, headers...)
	defer response.Body.Close()
	var text strings.Builder
	fmt.Fprintln(&text, response.Status)
	rig.Check(s.t, response.Header.Write(&text))
	_, err := io.Copy(&text, response.Body)
	rig.Check(s.t, err)
	return text.String()
}

func (s site) dial(origin string) (*websocket.Conn, error) {
	options := &websocket.DialOptions{Host: s.host(), Subprotocols: []string{"other", "vite-hmr"}, HTTPHeader: http.Header{"Origin": {origin}}}
	socket, _, err := websocket.Dial(s.t.Context(), s.address+"/?token=1", options) //nolint:bodyclose // the library closes it
	return socket, err
}

func TestAPageAndItsWebSocketBothReachALocalhostOnlyServer(t *testing.T) {
	b, _ := withCloudflared(t)
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		port := startDevServer(t, address, echo)
		for _, s := range []site{throughAPI(t, b, port), throughTunnel(t, b, port).site} {
			seen := s.fetch("GET", "/a%2Fb//../c?x=%20&y", nil, "Origin", s.origin, "Referer", s.origin+"/from",
				"Authorization", "Basic cGFnZQ==", "Cookie", `a="1 2"; b={"c":1}`, "X-Forwarded-Host", s.host())
			rig.Expect(t, seen, `^200 `, `\nGET /a%2Fb//\.\./c\?x=%20&y\n`, `\nAuthorization: Basic cGFnZQ==\r`,
				`\nCookie: a="1 2"; b={"c":1}\r`, `\nReferer: http://localhost:\d+/from\r`)
			lacks(t, "the request", seen+s.fetch("GET", "/", nil), rig.Token)
			lacks(t, "the request", seen, s.host())
			contains(t, "the request", s.fetch("GET", "//double", nil), "GET //double\n")

			socket, err := s.dial(s.origin)
			rig.Check(t, err)
			equal(t, "the subprotocol", socket.Subprotocol(), "vite-hmr")
			for i, kind := range []websocket.MessageType{websocket.MessageText, websocket.MessageBinary, websocket.MessageText} {
				sent := strings.Repeat("frame", 1+i*3000)
				rig.Check(t, socket.Write(t.Context(), kind, []byte(sent)))
				gotKind, got, err := socket.Read(t.Context())
				rig.Check(t, err)
				equal(t, "the echo", fmt.Sprint(gotKind, string(got)), fmt.Sprint(kind, sent))
			}
			rig.Check(t, socket.Close(websocket.StatusNormalClosure, ""))

			_, err = s.dial(s.origin + ".elsewhere.example")
			contains(t, "the error of another site's WebSocket", fmt.Sprint(err), "403")
		}
	}
}

func TestAPreviewsAnswersAreMadeFitForItsHost(t *testing.T) {
	b := withStandIn(t)
	s := throughAPI(t, b, startDevServer(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/login":
			w.Header()["Set-Cookie"] = []string{"domain=1; Domain=localhost; HttpOnly", "domain=2;domain = example; Path=/x"}
			w.Header().Set("Referrer-Policy", "unsafe-url")
			http.Redirect(w, r, "http://"+r.Host+"/home?a", http.StatusFound)
		case "/unchanged":
			w.WriteHeader(http.StatusNotModified)
		case "/cut":
			w.Header().Set("Content-Length", "100")
		default:
			w.Header().Set("Content-Length", "3000000")
			_, _ = w.Write(make([]byte, 3000000))
		}
	}))
	rig.Expect(t, s.fetch("POST", "/login", strings.NewReader("x")), `^302 `, `Location: http://preview.example/home\?a\r`,
		`Set-Cookie: domain=1; HttpOnly\r`, `Set-Cookie: domain=2; Path=/x\r`, `Referrer-Policy: same-origin\r`)
	rig.Expect(t, s.fetch("GET", "/unchanged", nil), `^304 `)
	rig.Expect(t, s.fetch("GET", "/cut", nil), `^502 `, `bad_answer`)
	rig.Expect(t, s.fetch("HEAD", "/", nil), `^200 `, `Content-Length: 3000000\r`)
	whole := s.fetch("GET", "/", nil)
	contains(t, "the answer", whole, "Content-Length: 3000000")
	equal(t, "the body's length", strings.Count(whole, "\x00"), 3000000)
}

func TestAPreviewStreamsBothWaysAndNoticesAVisitorLeave(t *testing.T) {
	b := withStandIn(t)
	left := make(chan struct{})
	begun := make(chan struct{})
	s := throughAPI(t, b, startDevServer(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/count":
			n, err := io.Copy(io.Discard, r.Body)
			fmt.Fprint(w, "got ", n, err)
		case "/events":
			fmt.Fprintln(w, "first")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			close(left)
		case "/broken":
			w.(http.Flusher).Flush()
			<-begun // or the visitor may get no headers either
			panic(http.ErrAbortHandler)
		}
	}))
	large := make([]byte, 20<<20)
	contains(t, "the answer", s.fetch("PUT", "/count", bytes.NewReader(large)), "got 20971520 <nil>")
	contains(t, "the answer", s.fetch("PUT", "/count", io.MultiReader(bytes.NewReader(large))), "got 20971520 <nil>")

	broken := s.open(t.Context(), "GET", "/broken", nil)
	defer broken.Body.Close()
	close(begun)
	if _, err := io.ReadAll(broken.Body); err == nil {
		t.Error("a broken answer arrived as a whole one")
	}

	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	events := s.open(ctx, "GET", "/events", nil)
	defer events.Body.Close()
	line, err := bufio.NewReader(events.Body).ReadString('\n')
	rig.Check(t, err)
	equal(t, "the first event", line, "first\n")
	leave()
	rig.Receive(t, "the dev server sees the visitor leave", left)
}

func TestBerthdsOwnPortsAreNeverExposed(t *testing.T) {
	b, _ := withCloudflared(t)
	reserved := func(port int) {
		t.Helper()
		rig.Expect(t, throughAPI(t, b, port).fetch("GET", "/health", nil), `^403 `, `port_reserved`)
		_, checkErr := b.Client.CheckPreview(t.Context(), port)
		_, tunnelErr := b.Client.OpenQuickTunnel(t.Context(), port)
		rig.Expect(t, fmt.Sprint(checkErr, tunnelErr), `port_reserved.*port_reserved`)
	}

	// The port is exposed while it is free, and becomes berthd's afterwards.
	free, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	port := free.Addr().(*net.TCPAddr).Port
	tunnel := throughTunnel(t, b, port)
	rig.Check(t, free.Close())
	_, err = b.Client.Tunnel(t.Context(), port, "")
	rig.Check(t, err)
	rig.Expect(t, tunnel.fetch("GET", "/", nil), `^403 `, `port_reserved`)

	own := listeningPorts(t, b.PID())
	if len(own) < len([]string{"API", "bridge", "broker", "tunnel", "quick tunnel"}) {
		t.Fatalf("berthd listens on %v", own)
	}
	for _, port := range own {
		reserved(port)
	}
}

// listeningPorts reads a process's listening IPv4 ports from /proc.
func listeningPorts(t *testing.T, pid int) (ports []int) {
	const script = `ls -l /proc/$0/fd | sed -n 's/.*socket:\[\(.*\)\]/\1/p' | while read -r inode; do
		awk -v inode="$inode" '$4 == "0A" && $10 == inode { sub(/.*:/, "", $2); print $2 }' /proc/net/tcp; done`
	for hex := range strings.FieldsSeq(rig.Sh(t, "/", script, strconv.Itoa(pid))) {
		port, err := strconv.ParseUint(hex, 16, 16)
		rig.Check(t, err)
		ports = append(ports, int(port))
	}
	return ports
}

func TestAPreviewSaysWhatIsWrong(t *testing.T) {
	b := withStandIn(t)
	const unused = 1
	s := throughAPI(t, b, unused)
	rig.Expect(t, s.fetch("GET", "/", nil, "Accept", "text/html"), `^502 `, `<p>Nothing listens on port 1 `)
	rig.Expect(t, s.fetch("POST", "/", strings.NewReader("x")), `^502 `, `"code":"not_listening"`)
	listening, err := b.Client.CheckPreview(t.Context(), unused)
	equal(t, "the check", fmt.Sprint(listening, err), "false <nil>")
	for _, port := range []string{"0", "65536", "-1", "http"} {
		status, body := b.Do("GET", "/v1/previews/"+port, nil)
		rig.Expect(t, fmt.Sprint(status, body), `^400.*from 1 to 65535`)
	}
	status, body := b.Do("GET", "/v1/previews/1/proxy", nil)
	rig.Expect(t, fmt.Sprint(status, body), `^400.*`+wire.PreviewURLHeader)
	_, err = b.Client.OpenQuickTunnel(t.Context(), unused)
	rig.Expect(t, fmt.Sprint(err), `no cloudflared.*cloudflared_missing`)
}

func TestAPortHasOneQuickTunnelUntilItIsClosed(t *testing.T) {
	b, program := withCloudflared(t)
	port := startDevServer(t, "127.0.0.1:0", echo)
	listed := func() int {
		previews, err := b.Client.QuickTunnels(t.Context())
		rig.Check(t, err)
		return len(previews)
	}

	offline := rig.WriteFile(t, filepath.Dir(program), "cloudflared.offline", "")
	_, err := b.Client.OpenQuickTunnel(t.Context(), port)
	rig.Expect(t, fmt.Sprint(err), `(?s)exited with status 1.*no such host.*tunnel_failed`)
	rig.Check(t, os.Remove(offline))

	var opening sync.WaitGroup
	var urls [4]string
	for i := range urls {
		opening.Go(func() {
			opened, _ := b.Client.OpenQuickTunnel(t.Context(), port)
			urls[i] = opened.URL
		})
	}
	opening.Wait()
	first := throughTunnel(t, b, port)
	equal(t, "the URLs", urls, [4]string{first.origin, first.origin, first.origin, first.origin})
	equal(t, "the number of tunnels", listed(), 1)
	if first.uid == 0 {
		t.Error("cloudflared runs as root")
	}

	socket, err := first.dial(first.origin)
	rig.Check(t, err)
	defer socket.CloseNow()
	rig.Check(t, b.Client.CloseQuickTunnel(t.Context(), port))
	if _, _, err := socket.Read(t.Context()); err == nil {
		t.Error("a WebSocket outlived its tunnel")
	}
	expectGone(t, []int{first.pid})

	rig.Check(t, syscall.Kill(throughTunnel(t, b, port).pid, syscall.SIGKILL))
	rig.Eventually(t, "a tunnel that died is not listed", func() bool { return listed() == 0 })

	last := throughTunnel(t, b, port)
	b.Stop(syscall.SIGTERM)
	expectGone(t, []int{last.pid})
}
