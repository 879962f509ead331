// Package client talks to berthd, directly or through a Worker. Its event iterators survive
// dropped connections and a restart of either, and yield every event once, in order.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
)

// A Client is safe for concurrent use.
type Client struct {
	// URL is berthd's base URL, such as http://127.0.0.1:8080.
	URL   string
	Token string
	// HTTP makes the requests. Nil means http.DefaultClient. Do not set its Timeout,
	// which would cut every long stream. Its CheckRedirect is not used: no redirect is followed
	// to another origin.
	HTTP *http.Client
	// Patience is how long an iterator goes on reconnecting without reaching berthd.
	// Zero means one minute.
	Patience time.Duration

	// thread is set if URL is a Worker's.
	thread *Thread
}

// An Error is berthd's or a Worker's refusal of a request.
type Error struct {
	Status  int
	Code    string
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s (%s)", e.Message, cmp.Or(e.Code, fmt.Sprint("HTTP ", e.Status)))
}

// HasCode reports whether err is a refusal with that code.
func HasCode[Code ~string](err error, code Code) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == string(code)
}

// Declined reports whether err is a 4xx refusal, after which a request is known to have done nothing.
func Declined(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status/100 == 4
}

// Health returns nil if berthd answers.
func (c *Client) Health(ctx context.Context) error {
	body, err := c.open(ctx, http.MethodGet, "/health", nil)
	if err != nil {
		return err
	}
	return body.Close()
}

// Record returns a run's record.
func (c *Client) Record(ctx context.Context, runID string) (record event.Record, err error) {
	err = c.call(ctx, http.MethodGet, runPath(runID), nil, &record)
	return record, err
}

// Cancel stops a run and returns its final record. A run that has ended is left as it is.
func (c *Client) Cancel(ctx context.Context, runID string) (record event.Record, err error) {
	err = c.call(ctx, http.MethodPost, runPath(runID)+"/cancel", nil, &record)
	return record, err
}

// Send gives a message to a run in progress. Sending the same id again changes nothing.
func (c *Client) Send(ctx context.Context, runID string, message harness.Steering) (harness.Delivery, error) {
	var reply struct {
		Delivery harness.Delivery `json:"delivery"`
	}
	err := c.call(ctx, http.MethodPost, runPath(runID)+"/messages", message, &reply)
	return reply.Delivery, err
}

// Approve answers the question of an approval-requested event.
func (c *Client) Approve(ctx context.Context, runID, approvalID string, answer harness.Answer) error {
	return c.call(ctx, http.MethodPost, runPath(runID)+"/approvals/"+url.PathEscape(approvalID), answer, &struct{}{})
}

// Warm prepares the workspace and the session for a run like the request.
func (c *Client) Warm(ctx context.Context, request *harness.Request) (record event.Record, err error) {
	err = c.call(ctx, http.MethodPost, "/warm", request, &record)
	return record, err
}

// Harnesses returns the harnesses that berthd can and cannot run.
func (c *Client) Harnesses(ctx context.Context) (inventory harness.Inventory, err error) {
	err = c.call(ctx, http.MethodGet, "/v1/harnesses", nil, &inventory)
	return inventory, err
}

// Patch returns the thread's changes as they stood after a run, for git apply. If sinceRunID is
// not empty, it returns only those made after that earlier run. The caller closes it.
func (c *Client) Patch(ctx context.Context, runID, sinceRunID string) (io.ReadCloser, error) {
	path := runPath(runID) + "/patch"
	if sinceRunID != "" {
		path += "?since=" + url.QueryEscape(sinceRunID)
	}
	return c.open(ctx, http.MethodGet, path, nil)
}

// Content returns the whole of what was cut from an event. The caller closes it.
func (c *Client) Content(ctx context.Context, cut *event.Cut) (io.ReadCloser, error) {
	if !strings.HasPrefix(cut.Route, "/") {
		return nil, fmt.Errorf("berthd could not store the whole %d bytes", cut.Bytes)
	}
	return c.open(ctx, http.MethodGet, cut.Route, nil)
}

func runPath(runID string) string { return "/runs/" + url.PathEscape(runID) }
