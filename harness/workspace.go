package harness

import (
	"context"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/archive"
	"github.com/berth-run/berth/internal/proc"
	"github.com/berth-run/berth/internal/redact"
)

// A Workspace says what a thread's directory holds. docs/workspaces.md describes each field.
type Workspace struct {
	Source Source `json:"source,omitzero"`
	Root   string `json:"root,omitempty"`
	// Secrets maps a variable of the agent's environment to the secret that it holds.
	Secrets map[string]SecretRef `json:"secrets,omitempty"`

	Setup          []string          `json:"setup,omitempty"`
	Scripts        map[string]string `json:"scripts,omitempty"`
	Instructions   string            `json:"instructions,omitempty"`
	PackageManager string            `json:"packageManager,omitempty"`
	Plugins        []string          `json:"plugins,omitempty"`
	Skills         []Skill           `json:"skills,omitempty"`
}

// A Source is where a workspace's files come from.
type Source struct {
	// Type is "none", "local" with Path, or "git" with the rest.
	Type string `json:"type"`
	Path string `json:"path,omitempty"`

	URL string `json:"url,omitempty"`
	// Ref is a branch, tag or commit.
	Ref string `json:"ref,omitempty"`
	// Depth is a number of commits or "full". Nil means 1.
	Depth any     `json:"depth,omitzero"`
	Auth  GitAuth `json:"auth,omitzero"`
}

// GitAuth is a password for cloning over HTTP.
type GitAuth struct {
	Username string `json:"username,omitempty"`
	Token    string `json:"token"`
}

// A Skill is something that the agent is given. Kind says which other fields it has:
// "file" (Path, Content), "git" (Repo, Secret, Into), "mcp" (Name, Config) or "agent-skill" (Name).
type Skill struct {
	Kind    string    `json:"kind"`
	Name    string    `json:"name,omitempty"`
	Path    string    `json:"path,omitempty"`
	Content string    `json:"content,omitempty"`
	Repo    string    `json:"repo,omitempty"`
	Secret  SecretRef `json:"secret,omitzero"`
	Into    string    `json:"into,omitempty"`
	Config  MCPConfig `json:"config,omitzero"`
}

// An MCPConfig locates a third party's MCP server, which speaks streamable HTTP.
type MCPConfig struct {
	URL     string            `json:"url"`
	Headers map[string]Header `json:"headers,omitempty"`
}

// A SecretRef names a secret without holding it.
type SecretRef struct {
	Name string `json:"__secretName"`
}

// A Header is plain Text, a Secret, or "Bearer " and a secret.
type Header struct {
	Text   string    `json:"-"`
	Secret string    `json:"__secretName,omitempty"`
	Bearer SecretRef `json:"__bearerRef,omitzero"`
}

type headerObject Header

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (h *Header) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '"' {
		return json.UnmarshalDecode(decoder, &h.Text)
	}
	return json.UnmarshalDecode(decoder, (*headerObject)(h))
}

// MarshalJSON implements json.Marshaler.
func (h Header) MarshalJSON() ([]byte, error) {
	if h.Secret == "" && h.Bearer.Name == "" {
		return json.Marshal(h.Text)
	}
	return json.Marshal(headerObject(h))
}

// Workspaces gives threads their directories.
type Workspaces interface {
	// Locate checks the request's workspace and returns its directory, or a Refusal. Current is
	// the one that the thread already has, if any. Locate changes nothing.
	Locate(request *Request, current string) (string, error)
	// Prepare makes the directory ready for the agent. Work done for an earlier run is not repeated.
	Prepare(ctx context.Context, job *Job) (*Prepared, error)
	// Patch writes the thread's changes as they stood after a run, or only those made since an
	// earlier one. The job has no Request and no Emit.
	Patch(ctx context.Context, job *Job, runID, sinceRunID string, patch io.Writer) error
	// Pack adds the directory to an archive under a name, and Unpack makes it from one. Unless it may
	// replace them, Unpack refuses a directory that has files. The job has no Emit.
	Pack(ctx context.Context, job *Job, to *archive.Writer, name string) error
	Unpack(ctx context.Context, job *Job, from *archive.Reader, name string, replace bool) error
	// Remove deletes the directory of a thread that was not told where to work. Name is that of its
	// directory in the state directory. A directory that a request named is left as it is.
	Remove(name, workdir string) error
}

// A Job is what work on a thread's directory may use.
type Job struct {
	Request *Request
	Dir     string
	// StateDir is the thread's. The agent can enter it, but neither list nor change it.
	StateDir string
	// Env is the agent's environment, without a model key. Commands run with it, as User, in Family.
	Env    map[string]string
	User   proc.User
	Family proc.Family
	// Stall is how long a transfer may make no progress.
	Stall    time.Duration
	Redactor *redact.Redactor
	// Secret returns the value of a secret that the workspace refers to.
	Secret func(name string) string
	// Emit lends the run's events to write.
	Emit func(write func(*event.Writer))
}

// Prepared is a workspace that is ready.
type Prepared struct {
	// Instructions are added to the system prompt.
	Instructions string
	// Skills maps each skill's name to the directory that holds its SKILL.md.
	Skills  map[string]string
	Changes Changes
}

// Changes reports what a run does to its workspace.
type Changes interface {
	// Ready returns once the state before the run is known. The agent must not work earlier.
	Ready()
	// Nudge says that a tool has started or ended, so that files may be changing. It never blocks.
	Nudge()
	// Finish emits the last events, unless ctx ends first. No event follows it.
	Finish(ctx context.Context)
}
