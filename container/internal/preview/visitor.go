package preview

import (
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/internal/httpserver"
)

// lingerTimeout is how long the rest of a body that the dev server did not want is read and
// discarded. Closing at once would reset the connection, and lose the answer.
const lingerTimeout = 5 * time.Second

// A visitor is the reading side of a request's connection: first its body, then a watch for a hangup.
type visitor struct {
	// release ends all reading. It must be called before the handler returns, since the server
	// then reuses the request's buffers.
	release func()
	// sent is closed once the body has been read to its end.
	sent chan struct{}
}

// listenTo gives request its body, and calls gone if the visitor leaves.
func listenTo(ctx *fasthttp.RequestCtx, request *http.Request, gone func()) *visitor {
	v := &visitor{sent: make(chan struct{})}
	conn := ctx.Conn()
	if !hasBody(ctx) {
		close(v.sent)
		v.release = sync.OnceFunc(httpserver.WatchHangup(conn, gone))
		return v
	}
	body := httpserver.Body(ctx)
	reading, writing := io.Pipe()
	request.Body = reading
	request.ContentLength = int64(ctx.Request.Header.ContentLength())
	watching := make(chan func(), 1)
	go func() {
		_, err := io.Copy(untilRefused{writing}, body)
		if err != nil {
			_ = writing.CloseWithError(err)
			_ = conn.Close()
			gone()
			watching <- func() {}
			return
		}
		close(v.sent)
		_ = writing.Close()
		watching <- httpserver.WatchHangup(conn, gone)
	}()
	v.release = sync.OnceFunc(func() {
		_ = reading.Close()
		stopWatching(conn, watching)
	})
	return v
}

func hasBody(ctx *fasthttp.RequestCtx) bool {
	const chunked = -1
	length := ctx.Request.Header.ContentLength()
	return length > 0 || length == chunked
}

func stopWatching(conn net.Conn, watching <-chan func()) {
	defer time.AfterFunc(lingerTimeout, func() { _ = conn.Close() }).Stop()
	(<-watching)()
}

func (v *visitor) sending() bool {
	select {
	case <-v.sent:
		return false
	default:
		return true
	}
}

// untilRefused discards what its writer no longer takes.
type untilRefused struct{ to io.Writer }

func (w untilRefused) Write(p []byte) (int, error) {
	_, _ = w.to.Write(p)
	return len(p), nil
}
