// Package harness runs coding agents.
//
// A Runner owns threads, their warm agent sessions and the run loop. An Adapter says
// only how to start one kind of CLI and how to translate what it prints; ordering,
// endings, timeouts and cancel belong to the run loop, and are the same for all.
package harness

import (
	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/harness/policy"
	"github.com/berth-run/berth/internal/jsonl"
	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/toolexec"
)

// An Adapter is one kind of agent CLI.
type Adapter interface {
	Info() Info
	// Vendor returns whose API serves the model, or nil if its key cannot be brokered.
	Vendor(model string) *broker.Vendor
	// Check returns a Refusal for what Supports allows in general but this request cannot have.
	Check(request *Request) error
	// Launch returns the arguments for a new process, and may add to config.Env. Nothing
	// secret and nothing long belongs in either. The Conversation writes to the process
	// with send, which takes a value, writes it as one line of JSON and never blocks.
	Launch(config *SessionConfig, send func(message any)) (args []string, _ Conversation, _ error)
}

// Info describes a harness.
type Info struct {
	// Name is what requests call it.
	Name string `json:"name"`
	// Program is looked up on the agent's PATH.
	Program string `json:"program"`
	// Install is the command that installs the program.
	Install string `json:"install"`
	// DefaultModel is what the CLI uses when a person names none. Requests always name one.
	DefaultModel string   `json:"defaultModel"`
	Supports     Supports `json:"supports"`
	// Vendors are all that Vendor can return.
	Vendors []*broker.Vendor `json:"-"`
}

// Supports says what a harness can do beyond what all must. A request for more is refused.
type Supports struct {
	Images    bool `json:"images"`
	ImageURLs bool `json:"imageUrls"`
	// Steering says that its Conversation is a Steerer. Otherwise messages are queued.
	Steering bool `json:"steering"`
	// Policy says that, given one, it calls Turn.Authorize before every action. Check refuses
	// a policy that restricts an action for which it cannot.
	Policy  bool `json:"policy"`
	Skills  bool `json:"skills"`
	Plugins bool `json:"plugins"`
	// Subagents and Cost say whether events show them.
	Subagents bool `json:"subagents"`
	Cost      bool `json:"cost"`
}

// A Conversation is the protocol state of one process. Its methods are never called at
// the same time, and must not block. Between runs, Translate is given a Turn that
// records nothing.
type Conversation interface {
	// Open begins the handshake, which ends in turn.Ready.
	Open(turn *Turn)
	// Prompt begins a turn, which ends in turn.Finish.
	Prompt(turn *Turn, prompt []Part)
	// Translate handles one line of output. It must clone the strings that it keeps.
	Translate(turn *Turn, line *jsonl.Line)
	// Interrupt asks the agent to finish the turn now.
	Interrupt()
}

// A SessionConfig is what a process is started with. A run that needs anything else
// gets a new process, which resumes the session.
type SessionConfig struct {
	Model        string
	SystemPrompt string
	Tools        []toolexec.Descriptor
	Workdir      string
	Env          map[string]string
	// Policy is nil if the agent may do anything unasked.
	Policy *policy.Policy
	// Skills maps each skill's name to the directory that holds its SKILL.md.
	Skills     map[string]string
	Plugins    []string
	MCPServers []MCPServer

	// ResumeID names the session to continue. It is empty for a new one.
	ResumeID string `json:"-"`
	// StateDir is for the CLI's own files. It belongs to User and to this thread, and is
	// outside the workspace.
	StateDir string    `json:"-"`
	User     proc.User `json:"-"`
	// Bridge serves Tools. It is nil if there are none.
	Bridge *toolexec.Endpoint `json:"-"`
	// Broker is the way to the model, already named in Env. It is nil if the run has no key.
	Broker *broker.Route `json:"-"`
}

// Files is the safe way to write into StateDir.
func (c *SessionConfig) Files() AgentFiles { return AgentFiles{Dir: c.StateDir, User: c.User} }

// An MCPServer is a third party's. Its headers may hold secrets, so they belong in no file,
// argument or variable.
type MCPServer struct {
	Name, URL string
	Headers   map[string]string
}

// AllServers returns the bridge, if there is one, and the third parties' servers.
func (c *SessionConfig) AllServers() []MCPServer {
	if c.Bridge == nil {
		return c.MCPServers
	}
	bridge := MCPServer{
		Name:    toolexec.ServerName,
		URL:     c.Bridge.URL,
		Headers: map[string]string{"Authorization": "Bearer " + c.Bridge.Token},
	}
	return append([]MCPServer{bridge}, c.MCPServers...)
}
