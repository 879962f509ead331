// Command sidecar stands in for the network proxy that workerd starts beside each container,
// whose image needs a registry. It carries connections inward and intercepts nothing. A test
// can have it spoil a connection; see fault.
package main

import (
	"io"
	"log"
	"net"
	"net/http"
	"time"
)

func main() {
	server := &http.Server{Addr: ":39001", Handler: http.HandlerFunc(serve), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

// serve agrees to every request that is not a CONNECT: those only configure interception.
func serve(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		return
	}
	inner, err := net.Dial("tcp", r.Header.Get("X-Dst-Addr"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	defer inner.Close()
	outer, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer outer.Close()
	_, _ = io.WriteString(outer, "HTTP/1.1 200 OK\r\n\r\n") // a failure ends the copies too
	planned := faultIn(buffered.Reader)
	go func() {
		if !planned.Upload || planned.inflict(inner, buffered.Reader, outer) {
			_, _ = io.Copy(inner, buffered.Reader)
		}
		_ = inner.Close()
	}()
	if planned.Upload || planned.inflict(outer, inner, outer) {
		_, _ = io.Copy(outer, inner)
	}
}
