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

// Export returns an archive of a thread's workspace and its agent's session. The caller closes it.
func (c *Client) Export(ctx context.Context, threadID string, options harness.ExportOptions) (io.ReadCloser, error) {
	query := url.Values{"workdir": {options.Workdir}, "cancel": {strconv.FormatBool(options.Cancel)}}
	return c.open(ctx, http.MethodPost, threadPath(threadID)+"/export?"+query.Encode(), nil)
}

// Import makes a thread, under any id, from what another berthd exported. It is refused if the
// thread's directory has files, unless it may replace them.
func (c *Client) Import(ctx context.Context, threadID string, archive io.Reader, replace bool) error {
	return c.put(ctx, threadPath(threadID)+"/import?replace="+strconv.FormatBool(replace), archive)
}

// Adopt gives a thread a new id, in a container that was started from a snapshot.
func (c *Client) Adopt(ctx context.Context, threadID, fromID string) error {
	return c.put(ctx, threadPath(threadID)+"/adopt?from="+url.QueryEscape(fromID), http.NoBody)
}

// DeleteThread ends a thread's processes and removes its runs, its session, and its workspace unless a
// request named that directory. It is refused during a run, unless it may cancel that.
func (c *Client) DeleteThread(ctx context.Context, threadID string, cancel bool) error {
	return c.call(ctx, http.MethodDelete, threadPath(threadID)+"?cancel="+strconv.FormatBool(cancel), nil, &struct{}{})
}
