package e2e_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/berth-run/berth/internal/test/rig"
)

// A gateway before the scripted model gives the answers of real vendors that no script can.

// gateway lets handle answer each model call, from 1, with the model or without it.
func (s *subject) gateway(handle func(call int, model http.Handler) http.Handler) {
	target, err := url.Parse(s.model.URL)
	rig.Check(s.t, err)
	var calls atomic.Int64
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handle(int(calls.Add(1)), httputil.NewSingleHostReverseProxy(target)).ServeHTTP(w, r)
	}))
	s.t.Cleanup(front.Close)
	for _, vendor := range s.vendors() {
		s.Env[vendor.BaseURLVariable] = front.URL + vendor.BasePath
	}
	s.Restart(s.t)
}

// intercept lets handlers answer the model's calls in its place, from the first that is given.
func (s *subject) intercept(first int, handlers ...http.HandlerFunc) {
	s.gateway(func(call int, model http.Handler) http.Handler {
		if i := call - first; i >= 0 && i < len(handlers) {
			return handlers[i]
		}
		return model
	})
}

// rewrite replaces a pattern in the model's first answers.
func (s *subject) rewrite(count int, pattern, replacement string) {
	s.gateway(func(call int, model http.Handler) http.Handler {
		if call > count {
			return model
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			whole := httptest.NewRecorder()
			model.ServeHTTP(whole, r)
			w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
			_, _ = w.Write(regexp.MustCompile(pattern).ReplaceAll(whole.Body.Bytes(), []byte(replacement)))
		})
	})
}

func answers(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func streams(events ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: "+strings.Join(events, "\n\ndata: ")+"\n\n")
	}
}
