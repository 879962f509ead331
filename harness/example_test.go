package harness_test

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/harness"
)

func ExampleRequest() {
	request := &harness.Request{
		RunID: "run-1", ThreadID: "fix-login", Harness: "claude-code", Model: "sonnet",
		Messages: []harness.Message{harness.UserMessage("Fix the failing test.")},
		Workspace: harness.Workspace{
			Source: harness.Source{Type: "git", URL: "https://example.com/shop.git"},
			Setup:  []string{"npm ci"},
		},
	}
	body, _ := json.Marshal(request.Workspace)
	fmt.Println(string(body))
	// Output: {"source":{"type":"git","url":"https://example.com/shop.git"},"setup":["npm ci"]}
}
