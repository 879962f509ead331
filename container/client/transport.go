package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/internal/httpx"
)

const (
	// maxReplyBytes bounds a JSON answer.
	maxReplyBytes = 64 << 20
	// maxPageBytes is how much is quoted of an error page that is not ours.
	maxPageBytes = 300
)

func encode(value any) ([]byte, error) { return json.Marshal(value, jsontext.AllowInvalidUTF8(true)) }

// call sends request, unless it is nil, and decodes the answer into reply.
func (c *Client) call(ctx context.Context, method, path string, request, reply any) error {
	var body []byte
	var err error
	if request != nil {
		if body, err = encode(request); err != nil {
			return err
		}
	}
	answer, err := c.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	if err := json.UnmarshalRead(io.LimitReader(answer, maxReplyBytes), reply, jsontext.AllowInvalidUTF8(true)); err != nil {
		return c.conceal(fmt.Errorf("the answer from %s cannot be read: %w", c.URL, err))
	}
	return nil
}

// open returns the body of a successful response, or an *Error for any other.
func (c *Client) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	return c.transfer(ctx, method, path, bytes.NewReader(body))
}

func (c *Client) transfer(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.address(path), body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	if c.thread != nil {
		request.Header.Set("Accept", "text/event-stream, */*")
		request.ContentLength = cmp.Or(request.ContentLength, remaining(body))
	}
	response, err := c.httpClient().Do(request)
	if err != nil {
		return nil, c.conceal(err)
	}
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	return nil, c.refusal(response)
}

// remaining returns how much is left of a regular file, and otherwise zero. A Worker holds an
// upload of unknown length in memory.
func remaining(body io.Reader) int64 {
	if file, ok := body.(*os.File); ok {
		info, statErr := file.Stat()
		if at, err := file.Seek(0, io.SeekCurrent); statErr == nil && err == nil && info.Mode().IsRegular() {
			return max(0, info.Size()-at)
		}
	}
	return 0
}

// address returns the URL of one of berthd's routes. A Worker serves those of the container under
// a lease, and needs the thread for those of a run.
func (c *Client) address(route string) string {
	if c.thread != nil {
		if rest, found := strings.CutPrefix(route, "/v1/"); found {
			route = leasePath(c.thread.LeaseID) + "/" + rest
		} else if strings.HasPrefix(route, "/runs/") {
			separator := map[bool]string{true: "&", false: "?"}[strings.Contains(route, "?")]
			route += separator + "threadId=" + url.QueryEscape(c.thread.ID)
		}
	}
	return strings.TrimSuffix(c.URL, "/") + route
}

func (c *Client) httpClient() *http.Client {
	careful := *cmp.Or(c.HTTP, http.DefaultClient)
	careful.CheckRedirect = httpx.WithinOrigin
	return &careful
}

func (c *Client) refusal(response *http.Response) error {
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status says enough
	var problem httpx.Problem
	if target, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		problem.Message = fmt.Sprintf("%s redirects to %s, which is not followed", c.URL, httpx.Origin(target))
	} else if json.Unmarshal(text, &problem) != nil || problem.Message == "" {
		page := strings.Join(strings.Fields(c.redact(string(text))), " ")
		problem.Message = cmp.Or(strings.ToValidUTF8(page[:min(len(page), maxPageBytes)], ""), response.Status)
	}
	return &Error{Status: response.StatusCode, Code: c.redact(problem.Code), Message: c.redact(problem.Message)}
}

func (c *Client) redact(text string) string {
	if c.Token == "" {
		return text
	}
	return strings.NewReplacer(c.Token, "[redacted]", url.QueryEscape(c.Token), "[redacted]").Replace(text)
}

// conceal keeps the token out of an error that quotes what a server sent.
func (c *Client) conceal(err error) error {
	if err != nil && c.redact(err.Error()) != err.Error() {
		return errors.New(c.redact(err.Error()))
	}
	return err
}
