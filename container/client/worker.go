package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/harness/policy"
	"github.com/berth-run/berth/internal/httpx"
)

// answerPatience outlasts a Worker's wait for a container, and the save of a large workspace.
const answerPatience = 15 * time.Minute

// A Worker is a client of the routes that only a Worker has. Client gives the others.
type Worker struct{ api Client }

// NewWorker checks the address, which must be https unless it is on loopback.
func NewWorker(address, token string) (*Worker, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("must be a URL such as https://berth.example.com")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("must have no user, password, query or fragment")
	case u.Scheme == "http" && !httpx.OnLoopback(u):
		return nil, errors.New("must be https unless it is on loopback, since the token would travel in the clear")
	}
	u.Host = strings.TrimSuffix(u.Host, map[string]string{"https": ":443", "http": ":80"}[u.Scheme])
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = answerPatience
	if u.Scheme == "http" {
		transport.Proxy = nil
	}
	return &Worker{
		Client{URL: httpx.Origin(u) + strings.TrimRight(u.EscapedPath(), "/"), Token: token, HTTP: &http.Client{Transport: transport}},
	}, nil
}

// URL returns the Worker's address, spelt the same way however it was given.
func (w *Worker) URL() string { return w.api.URL }

// Client returns a client of a thread's runs and container, by way of the Worker. Its runs have
// the Worker's host tools and secrets. Warm, Export, Import and Adopt are not served there.
func (w *Worker) Client(thread *Thread) *Client {
	c := w.api
	c.thread = thread
	return &c
}

// ThroughWorker reports whether c came from a Worker, whose platform may limit a request's size.
func (c *Client) ThroughWorker() bool { return c.thread != nil }

// LeaseSettings describe a lease to create. docs/leases.md gives the defaults.
type LeaseSettings struct {
	ID                 string            `json:"id"`
	Workdir            string            `json:"workdir,omitempty"`
	Image              string            `json:"image,omitempty"`
	InstanceType       string            `json:"instanceType,omitempty"`
	TTLSeconds         int64             `json:"ttlSeconds,omitzero"`
	IdleTimeoutSeconds int64             `json:"idleTimeoutSeconds,omitzero"`
	Labels             map[string]string `json:"labels,omitempty"`
	// Sleeps gives the lease to the thread of the same id, which is saved at its deadline.
	Sleeps bool `json:"sleeps,omitzero"`
}

// A Lease is one container with a deadline.
type Lease struct {
	LeaseSettings
	// State is "running", "stopped" or "expired".
	State      string    `json:"state"`
	CreatedAt  time.Time `json:"createdAt"`
	ExpiresAt  time.Time `json:"expiresAt,omitzero"`
	StopReason string    `json:"stopReason,omitempty"`
}

// A Thread is a conversation on a Worker.
type Thread struct {
	ID string `json:"threadId"`
	// State is "awake" or "asleep".
	State   string `json:"state"`
	LeaseID string `json:"leaseId"`
	Workdir string `json:"workdir"`
	Lease   Lease  `json:"lease"`
	// Runs has the newest first.
	Runs []event.Record `json:"runs"`
}

// Access is what a Worker lets the token choose for a run.
type Access struct {
	// ThreadID is set for a token that opens one thread only.
	ThreadID  string    `json:"threadId"`
	Harnesses []Offered `json:"harnesses"`
	// Settings allows any harness and model, a policy, set-up and so on.
	Settings bool `json:"settings"`
}

// Offered is a harness that any caller may choose, and its model.
type Offered struct {
	Name  string `json:"name"`
	Model string `json:"model"`
}

func leasePath(id string) string { return "/v1/sandboxes/" + url.PathEscape(id) }

// Health returns nil if the Worker answers.
func (w *Worker) Health(ctx context.Context) error {
	return w.confirm(ctx, http.MethodGet, "/health")
}

// Access also shows whether the token is accepted.
func (w *Worker) Access(ctx context.Context) (access Access, err error) {
	err = w.api.call(ctx, http.MethodGet, "/access", nil, &access)
	return access, err
}

// CreateLease returns once the container is ready. After an error that is not Declined, there may be one.
func (w *Worker) CreateLease(ctx context.Context, settings LeaseSettings) (lease Lease, err error) {
	err = w.api.call(ctx, http.MethodPost, "/v1/sandboxes", settings, &lease)
	return lease, err
}

// Thread returns nil if the Worker itself says that there is no such thread. It wakes nothing, and lists so many runs at most.
func (w *Worker) Thread(ctx context.Context, id string, runs int) (*Thread, error) {
	thread, err := w.askThread(ctx, http.MethodGet, fmt.Sprint(threadPath(id), "?runs=", runs), nil)
	if HasCode(err, harness.ThreadNotFound) {
		return nil, nil
	}
	return thread, err
}

// Sleep saves a thread and ends its lease.
func (w *Worker) Sleep(ctx context.Context, id string) (*Thread, error) {
	return w.askThread(ctx, http.MethodPost, threadPath(id)+"/sleep", nil)
}

// Wake returns once the thread's container is ready.
func (w *Worker) Wake(ctx context.Context, id string) (*Thread, error) {
	return w.askThread(ctx, http.MethodPost, threadPath(id)+"/wake", nil)
}

// Fork copies a thread, with its files and its agent's session, and returns the copy.
func (w *Worker) Fork(ctx context.Context, id, copyID string) (*Thread, error) {
	return w.askThread(ctx, http.MethodPost, threadPath(id)+"/fork", map[string]string{"threadId": copyID})
}

// Delete destroys a thread's container and all that is stored for it. Nil means that the Worker confirmed it.
func (w *Worker) Delete(ctx context.Context, id string) error {
	if err := w.confirm(ctx, http.MethodDelete, threadPath(id)); !HasCode(err, harness.ThreadNotFound) {
		return err
	}
	return nil
}

func (w *Worker) askThread(ctx context.Context, method, path string, request any) (*Thread, error) {
	var thread Thread
	if err := w.api.call(ctx, method, path, request, &thread); err != nil {
		return nil, err
	} else if thread.LeaseID == "" {
		return nil, w.impostor()
	}
	return &thread, nil
}

func (w *Worker) confirm(ctx context.Context, method, path string) error {
	var reply struct {
		OK bool `json:"ok"`
	}
	if err := w.api.call(ctx, method, path, nil, &reply); err != nil || reply.OK {
		return err
	}
	return w.impostor()
}

func (w *Worker) impostor() error {
	return fmt.Errorf("the answer from %s is not a Berth Worker's", w.URL())
}

// choices are the parts of a run request that a Worker may leave to its caller.
type choices struct {
	Harness       string            `json:"harness,omitempty"`
	Model         string            `json:"model,omitempty"`
	SystemPrompts []string          `json:"systemPrompts,omitempty"`
	Policy        *policy.Policy    `json:"policy,omitzero"`
	Env           map[string]string `json:"env,omitempty"`
	Setup         []string          `json:"setup,omitempty"`
	Instructions  string            `json:"instructions,omitempty"`
	TimeoutMs     int64             `json:"timeoutMs,omitzero"`
}

// runBody encodes a request for berthd or for a Worker, and refuses what a Worker would pass over.
func (c *Client) runBody(r *harness.Request) ([]byte, error) {
	if c.thread == nil {
		return encode(r)
	}
	chosen := choices{r.Harness, r.Model, r.SystemPrompts, r.Policy, r.Env, r.Workspace.Setup, r.Workspace.Instructions, r.TimeoutMs}
	rest := *r
	rest.Harness = ""
	rest.Model = ""
	rest.SystemPrompts = nil
	rest.Policy = nil
	rest.Env = nil
	rest.TimeoutMs = 0
	rest.RunID = ""
	rest.Messages = nil
	rest.Workspace.Setup = nil
	rest.Workspace.Instructions = ""
	if rest.ThreadID == c.thread.ID {
		rest.ThreadID = ""
	}
	if rest.Workdir == c.thread.Workdir {
		rest.Workdir = ""
	}
	if !reflect.ValueOf(rest).IsZero() {
		return nil, errors.New("a Worker's app decides a run's tools, secrets, source and directory: leave them out of the request")
	}
	return encode(map[string]any{"threadId": c.thread.ID, "runId": r.RunID, "messages": r.Messages, "choices": chosen})
}
