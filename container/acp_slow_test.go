//go:build slow

package container_test

import (
	"testing"
	"time"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/policy"
	"github.com/berth-run/berth/internal/rig"
)

// Grok Build lets a call pass its hook after ten minutes.
func TestSlowACPAQuestionOutlastsTheAgentsPatience(t *testing.T) {
	onEachACPAgent(t, `turns: [{when: begin, steps: [{run: echo ran > asked}, {say: went on}]}, {steps: [{say: went on}]}]`, func(t *testing.T, s *subject) {
		request := s.request("begin")
		request.Policy, request.ApprovalTimeoutMs = &policy.Policy{}, (10*time.Minute + 10*time.Second).Milliseconds()
		log := s.Run(request).Succeeded().Said("went on")
		equal(t, "questions", len(log.Custom(event.ApprovalRequested)), 1)
		contains(t, "the resolution", log.Custom(event.ApprovalResolved)[0].Raw, "nobody answered")
		equal(t, "the file", s.file("asked"), "")
	})
}

func TestACPOpenCodeSpeaksToEachVendor(t *testing.T) {
	b, _ := withModel(t, `turns: [{steps: [{run: "echo $((6 * 7))"}, {say: "{{result}}"}]}]`)
	for _, model := range []string{"openai/gpt-5.5", "xai/grok-4.6", "google/gemini-2.5-pro"} {
		request := rig.Request("thread", "go")
		request.Harness, request.Model = "opencode", model
		contains(t, model, b.Run(request).Succeeded().Text(), "42")
	}
}
