package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/internal/test/rig"
)

// An endpoint is a server and its bearer token.
type endpoint struct {
	url, token string
	http       *http.Client
}

func newEndpoint(url string) endpoint {
	return endpoint{url, rig.Token, &http.Client{Transport: &http.Transport{DisableCompression: true}}}
}

// fetch makes a request that must succeed, and reads its response into c.
func (e endpoint) fetch(c *capture, method, path string, body []byte) *capture {
	request := must(http.NewRequest(method, e.url+path, bytes.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+e.token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := e.http.Do(request)
	check(err)
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		panic(fmt.Sprintf("%s %s: %s: %s", method, path, response.Status, must(io.ReadAll(response.Body))))
	}
	if c.begun != nil {
		c.begun()
	}
	check(c.read(response.Body))
	return c
}

func (e endpoint) get(path string, buffer []byte) *capture {
	return e.fetch(newCapture(bareEvents, buffer), http.MethodGet, path, nil)
}

// post sends bytes as they are, and anything else as JSON.
func (e endpoint) post(path string, body any, buffer []byte) *capture {
	encoded, raw := body.([]byte)
	if !raw {
		encoded = must(json.Marshal(body))
	}
	return e.fetch(newCapture(bareEvents, buffer), http.MethodPost, path, encoded)
}
