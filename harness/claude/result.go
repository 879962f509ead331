package claude

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/adapter/jsonl"
	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/harness/event"
)

const unauthorized = 401

func (c *conversation) result(turn *adapter.Turn, line *jsonl.Line) {
	root := line.Root
	if root.Get("startup_failure_reason").Str == "resume_target_not_found" {
		turn.SessionLost(errorText(root))
		return
	}
	// Unlike usage and total_cost_usd, this is for the turn alone and includes its subagents.
	for model, usage := range root.Get("model_usage_since_last_result").All() {
		cached := usage.Get("cacheReadInputTokens").Int()
		written := usage.Get("cacheCreationInputTokens").Int()
		turn.AddUsage(event.Usage{
			Provider: broker.Anthropic.Name, Model: model.Str,
			InputTokens: usage.Get("inputTokens").Int() + cached + written, OutputTokens: usage.Get("outputTokens").Int(),
			CachedInputTokens: cached, CacheWriteInputTokens: written,
			ReasoningTokens: usage.Get("thinkingTokens").Int(), CostUSD: usage.Get("costUSD").Float(),
		})
	}
	state := cmp.Or(c.turn, &turnState{})
	switch failure := failureOf(root, state.apiError); {
	case len(state.unread) == 0 || state.interrupted:
		c.turn = nil
		turn.Finish(failure)
	case failure != nil:
		turn.Abort(failure) // the CLI is about to go on with the unread messages
	}
}

// failureOf returns nil only if all of a result says success. The subtype alone says so
// after an error from the model too.
func failureOf(result gjson.Result, apiError string) *event.Failure {
	subtype := result.Get("subtype").Str
	reason := result.Get("terminal_reason").Str
	if subtype == "success" && !result.Get("is_error").Bool() && (reason == "" || reason == "completed") {
		return nil
	}
	text := cmp.Or(errorText(result), reason, subtype)
	switch status := result.Get("api_error_status").Int(); {
	case status == unauthorized || apiError == "authentication_failed":
		return event.Failf(event.KeyRejected, "%s", text)
	case status != 0 || reason == "api_error":
		return event.Failf(event.ModelError, "%s", text)
	default:
		return event.Failf(event.AgentError, "Claude Code ended the turn early (%s): %s", cmp.Or(reason, subtype), text)
	}
}

func errorText(result gjson.Result) string {
	var texts []string
	for text := range result.Get("errors").Values() {
		texts = append(texts, text.String())
	}
	return cmp.Or(strings.Join(texts, "; "), result.Get("result").Str)
}
