package harness

// A Steering is a message for a run in progress: the body of POST /runs/{id}/messages.
type Steering struct {
	// ID makes sending the message again harmless.
	ID string `json:"id"`
	// Content is the message, as in a Message from the user.
	Content Content `json:"content"`
}

// A Delivery says how a Steering reaches the agent.
type Delivery string

// A Steered message joins the turn in progress. A Queued one starts another turn of the same run.
const (
	Steered Delivery = "steered"
	Queued  Delivery = "queued"
)

// An Answer is the body of POST /runs/{id}/approvals/{approvalId}, and what an agent is told.
type Answer struct {
	// Approved lets the agent go ahead.
	Approved bool `json:"approved"`
	// Reason is shown in the run's events, and is given to the agent with a denial.
	Reason string `json:"reason,omitempty"`
}

// ExportOptions are the query of POST /threads/{id}/export.
type ExportOptions struct {
	// Workdir is the directory of a thread that has not had a run yet.
	Workdir string
	// Cancel cancels a run in progress. Otherwise the export is refused.
	Cancel bool
}
