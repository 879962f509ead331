package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/container/wire"
)

// maxExecLineBytes is the limit that the protocol sets.
const maxExecLineBytes = 4 << 20

// Exec runs a command, relays its exact output, and returns its exit code. Ending ctx ends the
// command. A stream that breaks is an error, never an exit code.
func (c *Client) Exec(ctx context.Context, command wire.Exec, stdout, stderr io.Writer) (int, error) {
	request, err := encode(command)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	body, err := c.open(ctx, http.MethodPost, "/v1/exec-stream", request)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	silence := time.AfterFunc(silenceLimit, func() { cancel(fmt.Errorf("nothing came for %s", silenceLimit)) })
	defer silence.Stop()
	lines := bufio.NewScanner(&watchedReader{body, silence})
	lines.Buffer(make([]byte, 128<<10), maxExecLineBytes)
	lines.Split(terminatedLines)
	for lines.Scan() {
		var line wire.ExecLine
		if err := json.Unmarshal(lines.Bytes(), &line); err != nil {
			return 0, err
		}
		switch output := map[string]io.Writer{"stdout": stdout, "stderr": stderr}[line.Type]; {
		case line.Type == "error":
			return 0, c.conceal(errors.New(line.Error))
		case line.Type == "complete" && line.ExitCode != nil:
			return *line.ExitCode, nil
		case output != nil && line.Exact != nil:
			_, err = output.Write(line.Exact)
		case output != nil:
			_, err = io.WriteString(output, line.Data)
		}
		if err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("the stream ended before the command did: %w", cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}

// A File is a path in the container, and the user whose rights apply. An empty User is the default.
type File struct {
	Path, User string
}

func (f File) route(path string, more url.Values) string {
	more.Set("path", f.Path)
	if f.User != "" {
		more.Set("user", f.User)
	}
	return path + "?" + more.Encode()
}

func (c *Client) put(ctx context.Context, route string, content io.Reader) error {
	body, err := c.transfer(ctx, http.MethodPost, route, content)
	if err != nil {
		return err
	}
	return body.Close()
}

// Upload replaces a file, once all of content has arrived. A mode of zero keeps the old file's.
func (c *Client) Upload(ctx context.Context, file File, mode fs.FileMode, content io.Reader) error {
	return c.put(ctx, file.route("/v1/files", url.Values{"mode": {strconv.FormatUint(uint64(mode.Perm()), 8)}}), content)
}

// Download returns a file's content. The caller closes it.
func (c *Client) Download(ctx context.Context, file File) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, file.route("/v1/files", url.Values{}), nil)
}

// List returns one page of a directory. After is empty for the first.
func (c *Client) List(ctx context.Context, dir File, after string) (listing wire.Listing, err error) {
	err = c.call(ctx, http.MethodGet, dir.route("/v1/list", url.Values{"after": {after}}), nil, &listing)
	return listing, err
}

// UnpackOptions qualify Unpack.
type UnpackOptions struct {
	// Merge keeps the directory's files that the archive lacks.
	Merge bool
	// Bytes, if known, is the unpacked size. It lets a full disk be reported before the transfer.
	Bytes int64
}

// Unpack replaces a directory with the content of a gzipped tar archive. A bad one changes nothing.
func (c *Client) Unpack(ctx context.Context, dir File, archive io.Reader, options UnpackOptions) error {
	return c.put(
		ctx,
		dir.route("/v1/archive", url.Values{"merge": {strconv.FormatBool(options.Merge)}, "bytes": {strconv.FormatInt(options.Bytes, 10)}}),
		archive,
	)
}

// Pack returns a gzipped tar archive of a directory's entries, or of one file. The caller closes it.
func (c *Client) Pack(ctx context.Context, file File) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, file.route("/v1/archive", url.Values{}), nil)
}
