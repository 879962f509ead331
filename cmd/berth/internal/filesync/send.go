package filesync

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/internal/proc"
)

// partBytes is the most that is sent to a Worker at once. Cloudflare refuses a request of more
// than 100 MB on most plans.
const partBytes = 32 << 20

// Send unpacks the archive that write produces, as it is produced. One that takes several parts
// is always merged, and is not staged.
func Send(ctx context.Context, berthd *client.Client, to client.File, options client.UnpackOptions, write func(io.Writer) error) error {
	packed, packing := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(packing)
		packing.CloseWithError(err)
		written <- err
	}()
	script := fmt.Sprintf(`mkdir -p -- %s && cat ./* | tar -xzp --no-same-owner --no-overwrite-dir -C %[1]s -f -`, proc.ShellQuote(to.Path))
	err := inParts(ctx, berthd, to.User, packed, script, func(whole io.Reader) error { return berthd.Unpack(ctx, to, whole, options) })
	_ = packed.Close()
	if writeErr := <-written; !errors.Is(writeErr, io.ErrClosedPipe) {
		return cmp.Or(writeErr, err)
	}
	return err
}

// Upload is the client's, for a file of any size.
func Upload(ctx context.Context, berthd *client.Client, to client.File, mode fs.FileMode, content io.Reader) error {
	script := fmt.Sprintf(
		`mkdir -p -- %s && new=$(mktemp -p %[1]s .berth-XXXXXX) && { cat ./* >"$new" && chmod %o "$new" && mv -fT -- "$new" %s || ! rm -f "$new"; }`,
		proc.ShellQuote(path.Dir(to.Path)),
		mode.Perm(),
		proc.ShellQuote(to.Path),
	)
	return inParts(ctx, berthd, to.User, content, script, func(whole io.Reader) error { return berthd.Upload(ctx, to, mode, whole) })
}

// inParts calls atOnce if one request can carry the content. Otherwise it uploads parts, and runs
// a script in their directory once all have arrived.
func inParts(
	ctx context.Context,
	berthd *client.Client,
	user string,
	content io.Reader,
	script string,
	atOnce func(io.Reader) error,
) (err error) {
	if !berthd.ThroughWorker() {
		return atOnce(content)
	}
	next := func() ([]byte, error) { return io.ReadAll(io.LimitReader(content, partBytes)) }
	part, err := next()
	if err != nil {
		return err
	} else if len(part) < partBytes {
		return atOnce(bytes.NewReader(part))
	}
	dir, err := runScript(ctx, berthd, wire.Exec{Command: "mktemp -d /tmp/berth-parts-XXXXXX", Cwd: "/", User: user})
	dir = strings.TrimSpace(dir)
	if err != nil || !strings.HasPrefix(dir, "/tmp/berth-parts-") {
		return cmp.Or(err, errGarbled)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		_, removal := runScript(ctx, berthd, wire.Exec{Command: "rm -rf -- " + proc.ShellQuote(dir), Cwd: "/", User: user})
		err = cmp.Or(err, removal)
	}()
	for number := 0; len(part) > 0; number++ {
		if err := berthd.Upload(
			ctx,
			client.File{Path: fmt.Sprintf("%s/%06d", dir, number), User: user},
			0o600,
			bytes.NewReader(part),
		); err != nil {
			return err
		}
		if part, err = next(); err != nil {
			return err
		}
	}
	_, err = runScript(ctx, berthd, wire.Exec{Command: "set -o pipefail; " + script, Cwd: dir, User: user})
	return err
}
