package scripted_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness/scripted"
)

// A Model is an http.Handler. Give its URL to berthd as ANTHROPIC_BASE_URL, and a real agent plays the script.
func ExampleModel() {
	script := &scripted.Script{Turns: []scripted.Turn{{Steps: []scripted.Step{{Say: "All tests pass."}}}}}
	model := &scripted.Model{Script: script}

	const body = `{"model":"sonnet","tools":[{"name":"Bash"}],"messages":[{"role":"user","content":"Run the tests."}]}`
	reply := httptest.NewRecorder()
	model.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/v1/messages", strings.NewReader(body)))
	fmt.Println(gjson.Get(reply.Body.String(), "content.0.text"))
	// Output: All tests pass.
}
