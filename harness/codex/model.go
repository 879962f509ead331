package codex

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/harness/event"
)

func httpStatus(problem gjson.Result) int64 {
	if problem.Get("codexErrorInfo").Str == "unauthorized" {
		return http.StatusUnauthorized
	}
	return problem.Get("codexErrorInfo.*.httpStatusCode").Int()
}

// modelFailure explains the error that ended a turn. Such errors come from the call to the
// model, even those that Codex files under "other": a tool's error goes to the model instead.
func modelFailure(problem gjson.Result) *event.Failure {
	code := event.ModelError
	if httpStatus(problem) == http.StatusUnauthorized {
		code = event.KeyRejected
	}
	return event.Failf(code, "%s", strings.TrimSuffix(problem.Get("message").Str+": "+problem.Get("additionalDetails").Str, ": "))
}

// retrying handles an error after which Codex calls the model again.
func (a *agent) retrying(turn *adapter.Turn, problem gjson.Result) {
	a.abandonMessages()
	message := problem.Get("message").Str
	retry := event.Retry{Status: httpStatus(problem), Reason: cmp.Or(problem.Get("additionalDetails").Str, message)}
	if retry.Status == http.StatusUnauthorized {
		turn.Abort(event.Failf(event.KeyRejected, "the model API rejected the key: %s", retry.Reason))
		return
	}
	_, _ = fmt.Sscanf(message, "Reconnecting... %d/%d", &retry.Attempt, &retry.MaxAttempts) // zero means unknown
	turn.Custom(retry)
}

// spent counts the latest model call. Codex also repeats its figures, on resuming and after an
// error, and then the session's total has not moved.
func (a *agent) spent(turn *adapter.Turn, params gjson.Result) {
	last := params.Get("tokenUsage.last")
	total := params.Get("tokenUsage.total.totalTokens").Int()
	repeated := total == a.totalTokens || params.Get("turnId").Str != a.turnID
	a.totalTokens = total
	if repeated {
		return
	}
	turn.AddUsage(event.Usage{
		Provider: broker.OpenAI.Name, Model: a.model,
		InputTokens: last.Get("inputTokens").Int(), OutputTokens: last.Get("outputTokens").Int(),
		CachedInputTokens: last.Get("cachedInputTokens").Int(), CacheWriteInputTokens: last.Get("cacheWriteInputTokens").Int(),
		ReasoningTokens: last.Get("reasoningOutputTokens").Int(),
	})
}
