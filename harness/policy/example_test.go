package policy_test

import (
	"fmt"

	"github.com/berth-run/berth/harness/policy"
)

func ExamplePolicy_Judge() {
	rules := &policy.Policy{Commands: policy.Commands{Allow: []string{"npm test"}, Deny: []string{"git push *"}}}
	for _, command := range []string{"npm test", "npm test && git push origin main", "make"} {
		verdict := rules.Judge(policy.Action{Kind: policy.Command, Command: command}, policy.Scope{Workdir: "/workspace"})
		fmt.Println(verdict.Decision)
	}
	// Output:
	// allow
	// deny
	// ask
}
