package acp

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/adapter/rpc"
	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/harness/event"
)

// authRequired is ACP's error code for an agent that has no credentials.
const authRequired = -32000

// Observe implements adapter.ModelWatcher.
func (c *conversation) Observe(turn *adapter.Turn, seen broker.Observation) {
	state := c.turn
	if state == nil {
		return
	}
	switch status := seen.Status; {
	case status == 0:
		state.modelFailures = 0
		if seen.Usage.InputTokens+seen.Usage.OutputTokens > 0 {
			seen.Usage.Model = cmp.Or(seen.Usage.Model, c.config.Model)
			state.metered = true
			turn.AddUsage(seen.Usage)
		}
		c.dialect.observe(seen)
		return
	case status == http.StatusUnauthorized:
		turn.Abort(event.Failf(event.KeyRejected, "the model API rejected the key (HTTP %d)", status))
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		state.modelFailures++
		turn.Custom(
			event.Retry{
				Attempt: state.modelFailures,
				Status:  int64(status),
				Reason:  cmp.Or(http.StatusText(status), "the model is unavailable"),
			},
		)
	}
	state.modelFailed = true
}

// addUsage takes the agent's word for a turn whose model calls the broker did not see.
func (c *conversation) addUsage(turn *adapter.Turn, result gjson.Result) {
	usage := result.Get("usage")
	if !usage.IsObject() || c.turn.metered {
		return
	}
	// Agents differ on whether the input includes what was cached, but not on the total.
	output := usage.Get("outputTokens").Int() + usage.Get("thoughtTokens").Int()
	turn.AddUsage(event.Usage{
		Model:                 c.config.Model,
		InputTokens:           max(usage.Get("inputTokens").Int(), usage.Get("totalTokens").Int()-output),
		OutputTokens:          output,
		CachedInputTokens:     usage.Get("cachedReadTokens").Int(),
		CacheWriteInputTokens: usage.Get("cachedWriteTokens").Int(),
		ReasoningTokens:       usage.Get("thoughtTokens").Int(),
	})
}

// ending returns nil only if the reply to a prompt says that the agent has finished its work.
func (c *conversation) ending(reply rpc.Reply) *event.Failure {
	switch reason := reply.Result.Get("stopReason").Str; {
	case reply.Error.Exists():
		return c.failure(reply.Error)
	case reason != "end_turn":
		return event.Failf(event.AgentError, "%s ended the turn early (%s)", c.profile.name, cmp.Or(reason, "with no stop reason"))
	case c.turn.cutShort != "":
		return event.Failf(event.AgentError, "%s ended the turn early (%s)", c.profile.name, c.turn.cutShort)
	}
	return nil
}

// badKey matches how agents word a 401, and how Google and xAI word the 400 that they send for one.
const badKey = `(?i)\bunauthorized\b|authentication_error|API_KEY_INVALID|API key not valid|(incorrect|invalid) (x-)?api[ -]key`

// failure explains a JSON-RPC error.
func (c *conversation) failure(problem gjson.Result) *event.Failure {
	code := problem.Get("code").Int()
	text := errorText(problem)
	switch {
	case code == authRequired || code == http.StatusUnauthorized || regexp.MustCompile(badKey).MatchString(text):
		return event.Failf(event.KeyRejected, "%s", text)
	case c.turn != nil && c.turn.modelFailed || code >= http.StatusBadRequest || problem.Get("data.errorName").Str == "APIError":
		return event.Failf(event.ModelError, "%s", text)
	default:
		return event.Failf(event.AgentError, "%s reported an error: %s", c.profile.name, text)
	}
}

func errorText(problem gjson.Result) string {
	data := problem.Get("data")
	detail := cmp.Or(data.Str, data.Get("message").Str, data.Get("details").Str, data.Get("detail").Str)
	return strings.TrimSuffix(problem.Get("message").Str+": "+detail, ": ")
}
