package claude_test

import (
	"testing"

	"github.com/rs/zerolog"

	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/harness/claude"
	"github.com/berth-run/berth/internal/test/rig"
)

// No test can reach Anthropic's own API, so this one stops at what the CLI would be started with.
func TestEagerArgumentsAreNotAskedOfAGateway(t *testing.T) {
	b, err := broker.New(zerolog.Nop())
	rig.Check(t, err)
	defer b.Close()
	for baseURL, want := range map[string]string{"": "1", "http://127.0.0.1:1": ""} {
		upstream, err := broker.Anthropic.Upstream(baseURL)
		rig.Check(t, err)
		config := &adapter.SessionConfig{Env: map[string]string{}, Broker: b.Open(broker.Anthropic, upstream, nil)}
		_, _, err = claude.Adapter{}.Launch(config, nil)
		rig.Check(t, err)
		if got := config.Env["CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING"]; got != want {
			t.Errorf("with the base URL %q the variable is %q, want %q", baseURL, got, want)
		}
	}
}
