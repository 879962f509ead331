package harness

import (
	"cmp"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/policy"
)

// maxApprovals bounds the questions of one run. Further ones are denied.
const maxApprovals = 10_000

// A Question is an agent's request for leave to use a tool.
type Question struct {
	Action policy.Action
	// Tool is the tool's name, and CallID the agent's id for the call, if it has one.
	Tool, CallID string
	// Detail is what a person needs besides the command or the paths: a URL, or the arguments.
	Detail string
}

// An Answer is the body of POST /runs/{id}/approvals/{approvalId}, and what an agent is told.
type Answer struct {
	Approved bool   `json:"approved"`
	Reason   string `json:"reason,omitempty"`
}

// An ApprovalRequest is the value of the event approval-requested.
type ApprovalRequest struct {
	ApprovalID string      `json:"approvalId"`
	Title      string      `json:"title"`
	Provider   string      `json:"provider"`
	ToolName   string      `json:"toolName"`
	ToolCallID string      `json:"toolCallId,omitempty"`
	Kind       policy.Kind `json:"kind"`
	Command    string      `json:"command,omitempty"`
	Paths      []string    `json:"paths,omitempty"`
	Detail     string      `json:"detail,omitempty"`
	Reason     string      `json:"reason"`
	// ExpiresAt is when silence becomes a denial, in epoch milliseconds.
	ExpiresAt int64 `json:"expiresAt"`
	// Approval repeats ApprovalID where TanStack AI's client reads it. Without it, that client throws.
	Approval struct {
		ID string `json:"id"`
	} `json:"approval"`
}

type approval struct {
	reply  func(Answer) // nil once it has been answered
	expiry *time.Timer
	answer Answer
}

// Authorize judges a question by the run's policy, and calls reply once: at once, or when the
// user has answered or failed to. Reply is called like a method of the Conversation. Between
// runs the answer is no.
func (t *Turn) Authorize(question Question, reply func(Answer)) {
	if t.run == nil || t.run.ctx.Err() != nil {
		reply(Answer{Reason: "the run is over"})
		return
	}
	t.run.authorize(question, reply)
}

// authorize and the other methods here need thread.mu.
func (r *run) authorize(question Question, reply func(Answer)) {
	action := question.Action
	verdict := r.request.Policy.Judge(action, policy.Scope{Workdir: r.workdir, Scripts: r.request.Workspace.Scripts})
	switch {
	case verdict.Decision != policy.Ask:
	case len(r.approvals) >= maxApprovals:
		verdict = policy.Verdict{Decision: policy.Deny, Reason: "the run has asked too many questions"}
	case len(action.Command) > event.MaxNoteBytes/2:
		verdict = policy.Verdict{Decision: policy.Deny, Reason: "the command needs approval, and is too long to show in full; split it up"}
	}
	callID := r.events.Call(question.CallID).ID()
	switch verdict.Decision {
	case policy.Allow:
		reply(Answer{Approved: true})
	case policy.Ask:
		r.ask(ApprovalRequest{
			Title: title(question), ToolName: question.Tool, ToolCallID: callID, Kind: action.Kind,
			Command: action.Command, Paths: action.Paths, Detail: question.Detail, Reason: verdict.Reason,
		}, reply)
	default:
		r.events.Custom(event.PolicyDenied, map[string]string{"title": title(question), "toolCallId": callID, "reason": verdict.Reason})
		reply(Answer{Reason: "Denied by policy: " + verdict.Reason})
	}
}

func title(q Question) string {
	switch q.Action.Kind {
	case policy.Command:
		return "Run " + q.Action.Command
	case policy.FileWrite:
		return "Write " + cmp.Or(strings.Join(q.Action.Paths, ", "), "files")
	default:
		return strings.TrimSpace("Use " + q.Tool + " " + q.Detail)
	}
}

func (r *run) ask(request ApprovalRequest, reply func(Answer)) {
	patience := cmp.Or(time.Duration(r.request.ApprovalTimeoutMs)*time.Millisecond, r.runner.config.Limits.Approval)
	id := uuid.NewString()
	request.ApprovalID = id
	request.Provider = r.request.Harness
	request.ExpiresAt = time.Now().Add(patience).UnixMilli()
	request.Approval.ID = id
	if r.approvals == nil {
		r.approvals = map[string]*approval{}
	}
	r.approvals[id] = &approval{reply: reply, expiry: time.AfterFunc(patience, func() {
		r.locked(func() { r.resolve(id, Answer{Reason: "nobody answered in " + patience.String()}) })
	})}
	r.unanswered++
	r.events.Custom(event.ApprovalRequested, request)
}

func (r *run) resolve(id string, answer Answer) {
	a := r.approvals[id]
	if a.reply == nil {
		return
	}
	reply := a.reply
	a.reply = nil
	a.answer = answer
	a.expiry.Stop()
	r.unanswered--
	r.lastAnswer = time.Now()
	r.events.Custom(event.ApprovalResolved, map[string]any{"approvalId": id, "approved": answer.Approved, "reason": answer.Reason})
	if !answer.Approved {
		answer.Reason = strings.TrimSuffix("Not approved: "+answer.Reason, ": ")
	}
	reply(answer)
}

// withdrawQuestions denies what is still open when the turn ends.
func (r *run) withdrawQuestions() {
	for id := range r.approvals {
		r.resolve(id, Answer{Reason: "the run ended"})
	}
}

// Approve answers a question. Repeating an answer changes nothing; any other second answer
// is a Refusal.
func (r *Runner) Approve(runID, approvalID string, answer Answer) error {
	run, err := r.active(runID)
	if err != nil {
		return err
	}
	run.locked(func() {
		a := run.approvals[approvalID]
		if a == nil {
			err = Refuse(ApprovalNotFound, "the run has asked no such question")
		} else if run.resolve(approvalID, answer); a.answer.Approved != answer.Approved {
			err = Refuse(ApprovalClosed, "the question has had the opposite answer, or has expired")
		}
	})
	return err
}
