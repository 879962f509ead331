package scripted

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// The real Codex tests its own spellings, in the end-to-end suite.
func TestResponsesPlaysForOpenCodeWithoutStreaming(t *testing.T) {
	model := &Model{Script: &Script{Turns: []Turn{{Steps: []Step{
		{Run: "ls"}, {Write: &File{Path: "a", Content: "b"}}, {Call: "echo"}, {Delegate: "help"}, {Say: "got {{result}}"},
	}}}}}
	const tools = `[{"type":"function","name":"bash"},{"type":"function","name":"write"},{"type":"function","name":"host_echo"},{"type":"function","name":"task"}]`
	input := `{"role":"user","content":[{"type":"input_text","text":"go"}]}`
	for i, want := range []string{
		`bash{"command":"ls","description":"Scripted command"}`,
		`write{"content":"b","filePath":"a"}`,
		`host_echo{}`,
		`task{"description":"Scripted task","prompt":"help","subagent_type":"general"}`,
		`got result 3`,
	} {
		reply := httptest.NewRecorder()
		model.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/v1/responses", strings.NewReader(`{"tools":`+tools+`,"input":[`+input+`]}`)))
		item := gjson.Get(reply.Body.String(), "output.0")
		if got := item.Get("name").Str + item.Get("arguments").Str + item.Get("content.0.text").Str; got != want {
			t.Fatalf("reply %d is %s, want %s", i, reply.Body, want)
		}
		input += fmt.Sprintf(`,%s,{"type":"function_call_output","output":"result %d"}`, item.Raw, i)
	}
}
