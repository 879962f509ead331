package broker_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/internal/test/rig"
)

const variable = "ANTHROPIC_API_KEY"

func route(t *testing.T, vendor http.HandlerFunc) *broker.Route {
	upstream := httptest.NewServer(vendor)
	b, err := broker.New(zerolog.Nop())
	rig.Check(t, err)
	address, _ := url.Parse(upstream.URL + "/gateway")
	r := b.Open(broker.Anthropic, address, []string{variable})
	t.Cleanup(func() {
		r.Close()
		rig.Check(t, b.Close())
		upstream.Close()
	})
	return r
}

func send(t *testing.T, r *broker.Route, path, header, value string) (*http.Response, error) {
	request, err := http.NewRequest(http.MethodPost, r.BaseURL+path, strings.NewReader("prompt"))
	rig.Check(t, err)
	request.Header.Set(header, value)
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
}

func post(t *testing.T, r *broker.Route, path, header, value string) string {
	response, err := send(t, r, path, header, value)
	rig.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	rig.Check(t, err)
	return fmt.Sprint(response.StatusCode, " ", response.Header.Get("Location"), string(body))
}

func TestTheKeyIsLentOnlyForModelCallsDuringARun(t *testing.T) {
	var calls atomic.Int64
	r := route(t, func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.URL, " ", r.Header.Get("X-Api-Key"), r.Header.Get("Authorization"), " ", string(body))
	})
	placeholder := r.Placeholders[variable]
	expect := func(got, want string) {
		t.Helper()
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect(post(t, r, "/v1/messages", "X-Api-Key", placeholder), "403")
	detach := r.Attach(map[string]string{variable: "first-key"}, nil)
	expect(post(t, r, "/v1/messages?beta=true", "X-Api-Key", placeholder), "200 /gateway/v1/messages?beta=true first-key prompt")
	expect(post(t, r, "/v1/messages", "X-Api-Key", "guess"), "401")
	for _, path := range []string{"/api/oauth/create_api_key", "/v1/models/../../admin", "/v1/models/%2e%2e", "/v1/models/..%2fadmin", "//elsewhere/v1/messages"} {
		expect(post(t, r, path, "X-Api-Key", placeholder), "404")
	}
	detach()
	expect(post(t, r, "/v1/messages", "X-Api-Key", placeholder), "403")
	defer r.Attach(map[string]string{variable: "second-key"}, nil)()
	expect(post(t, r, "/v1/messages", "Authorization", "Bearer "+placeholder), "200 /gateway/v1/messages Bearer second-key prompt")
	r.Close()
	expect(post(t, r, "/v1/messages", "X-Api-Key", placeholder), "401")
	if calls.Load() != 2 {
		t.Errorf("the vendor was called %d times", calls.Load())
	}
}

func TestARefusalNeitherQuotesTheKeyNorRedirects(t *testing.T) {
	r := route(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(http.StatusTemporaryRedirect)
		fmt.Fprint(w, "bad key ", r.Header.Get("X-Api-Key"))
	})
	defer r.Attach(map[string]string{variable: "real-key"}, nil)()
	if got := post(t, r, "/v1/messages", "X-Api-Key", r.Placeholders[variable]); got != "307 bad key [redacted]" {
		t.Errorf("got %q", got)
	}
}

func TestAnAnswerStreamsAndEndsWithEitherSide(t *testing.T) {
	released := make(chan struct{}, 2)
	r := route(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprintln(w, "first")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		released <- struct{}{}
	})
	detach := r.Attach(map[string]string{variable: "real-key"}, nil)
	for _, agentLeaves := range []bool{true, false} {
		response, err := send(t, r, "/v1/messages", "X-Api-Key", r.Placeholders[variable])
		rig.Check(t, err)
		lines := bufio.NewReader(response.Body)
		if line, _ := lines.ReadString('\n'); line != "first\n" {
			t.Fatalf("got %q", line)
		}
		if !agentLeaves {
			detach()
			if _, err := io.ReadAll(lines); err == nil {
				t.Error("a broken answer looks complete")
			}
		}
		response.Body.Close()
		rig.Receive(t, "the vendor's call to end", released)
	}
}
