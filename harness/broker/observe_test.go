package broker

import (
	"strings"
	"testing"

	"github.com/berth-run/berth/harness/event"
)

func TestEachVendorsUsageIsCountedOnceHoweverItIsCut(t *testing.T) {
	anthropicEnd := `data: {"type":"message_delta","usage":{"input_tokens":70,"output_tokens":9}}` + "\n\n"
	for name, c := range map[string]struct {
		vendor *Vendor
		answer string
	}{
		"messages": {Anthropic, "event: message_start\n" +
			`data: {"message":{"model":"m","usage":{"input_tokens":70,"cache_read_input_tokens":30,"output_tokens":1}}}` + "\n\n" +
			`data: {"delta":{"text":"\"usage\":{\"output_tokens\":500}"}}` + "\n\n" + anthropicEnd},
		"responses": {OpenAI, `data: {"response":{"model":"m","usage":null}}` + "\n\n" +
			`data: {"response":{"model":"m","usage":{"input_tokens":100,"input_tokens_details":{"cached_tokens":30},"output_tokens":9,"total_tokens":109}}}` + "\n\n"},
		"chat, unstreamed": {XAI, "{\n" + `"model":"m",` + "\n" +
			`"usage":{"prompt_tokens":100,"prompt_tokens_details":{"cached_tokens":30},"completion_tokens":4,"total_tokens":109}}`},
		"gemini": {Google, `data: {"modelVersion":"m","usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":2}}` + "\r\n\r\n" +
			`data: {"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":30,"candidatesTokenCount":9}}` + "\r\n\r\n"},
	} {
		var got event.Usage
		m := &meter{vendor: c.vendor, streamed: c.answer[0] != '{', observe: func(seen Observation) {
			got.Add(seen.Usage)
			got.Model = seen.Usage.Model
		}}
		if m.streamed {
			_, _ = m.Write([]byte(`data: {"usage":{"output_tokens":500},"x":"` + strings.Repeat("x", maxObservedBytes) + "\"}\n"))
		}
		for i := range len(c.answer) {
			_, _ = m.Write([]byte{c.answer[i]})
		}
		m.flush()
		if want := (event.Usage{Model: "m", InputTokens: 100, CachedInputTokens: 30, OutputTokens: 9}); got != want {
			t.Errorf("%s: usage is %+v, want %+v", name, got, want)
		}
	}
}
