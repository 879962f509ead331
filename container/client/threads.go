package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/berth-run/berth/harness"
)

func threadPath(threadID string) string { return "/threads/" + url.PathEscape(threadID) }

// Export returns an archive of a thread's workspace and its agent's session. The caller closes the result.
func (c *Client) Export(ctx context.Context, threadID string, options harness.ExportOptions) (io.ReadCloser, error) {
	query := url.Values{"workdir": {options.Workdir}, "cancel": {strconv.FormatBool(options.Cancel)}}
	return c.routes().open(ctx, http.MethodPost, threadPath(threadID)+"/export?"+query.Encode(), nil)
}

// Import makes a thread, under any id, from what another berthd exported. Unless replace is set, it is
// refused if the thread's directory has files.
func (c *Client) Import(ctx context.Context, threadID string, archive io.Reader, replace bool) error {
	return c.routes().send(ctx, http.MethodPost, threadPath(threadID)+"/import?replace="+strconv.FormatBool(replace), archive)
}

// Adopt gives a thread a new id, in a container that was started from a snapshot.
func (c *Client) Adopt(ctx context.Context, threadID, fromID string) error {
	return c.routes().send(ctx, http.MethodPost, threadPath(threadID)+"/adopt?from="+url.QueryEscape(fromID), http.NoBody)
}

// DeleteThread ends a thread's processes and removes its runs, its session, and its workspace unless a
// request named that directory. During a run it is refused, unless cancel is set.
func (c *Client) DeleteThread(ctx context.Context, threadID string, cancel bool) error {
	return c.routes().call(ctx, http.MethodDelete, threadPath(threadID)+"?cancel="+strconv.FormatBool(cancel), nil, &struct{}{})
}
