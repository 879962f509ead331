package event

import "fmt"

// A Status is the state of a run.
type Status string

// The states of a run. All but Running are final.
const (
	Running   Status = "running"
	Completed Status = "completed"
	Failed    Status = "failed"
	Aborted   Status = "aborted"
)

// A Record sums up a run. Times are epoch milliseconds.
type Record struct {
	RunID    string `json:"runId"`
	ThreadID string `json:"threadId"`
	Status   Status `json:"status"`
	// LastSeq is the position of the latest event, counted from 0.
	LastSeq    int64    `json:"lastSeq"`
	StartedAt  int64    `json:"startedAt"`
	UpdatedAt  int64    `json:"updatedAt"`
	FinishedAt int64    `json:"finishedAt,omitzero"`
	Error      *Failure `json:"error,omitzero"`
	Usage      []Usage  `json:"usage,omitempty"`
}

// A Code names the cause of a failed run. Codes are stable.
type Code string

// The causes of RUN_ERROR. docs/protocol.md describes each.
const (
	KeyMissing        Code = "key_missing"
	KeyRejected       Code = "key_rejected"
	ModelError        Code = "model_error"
	AgentMissing      Code = "agent_missing"
	AgentCrashed      Code = "agent_crashed"
	AgentExited       Code = "agent_exited"
	AgentError        Code = "agent_error"
	AgentStalled      Code = "agent_stalled"
	OutputTruncated   Code = "output_truncated"
	BridgeUnreachable Code = "bridge_unreachable"
	SecretMissing     Code = "secret_missing"
	WorkspaceFailed   Code = "workspace_failed"
	CloneFailed       Code = "clone_failed"
	SetupFailed       Code = "setup_failed"
	MCPUnreachable    Code = "mcp_unreachable"
	Timeout           Code = "timeout"
	Shutdown          Code = "shutdown"
	RunnerCrashed     Code = "runner_crashed"
	JournalFailed     Code = "journal_failed"
	Internal          Code = "internal"
)

// A Failure is why a run ended in RUN_ERROR.
type Failure struct {
	Message string `json:"message"`
	Code    Code   `json:"code,omitempty"`
}

// Failf returns a Failure with a formatted message.
func Failf(code Code, format string, args ...any) *Failure {
	return &Failure{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (f *Failure) Error() string { return fmt.Sprintf("%s: %s", f.Code, f.Message) }

// An Ending is how a run ended. With neither Failure nor Cancelled, it succeeded.
type Ending struct {
	Failure   *Failure
	Cancelled bool
	Usage     []Usage
}
