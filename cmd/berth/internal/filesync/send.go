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

// An Uploader sends content of any size to a container, in parts if the host limits an upload.
type Uploader struct {
	Berthd client.API
	// MaxBytes is the host's limit on one upload, or zero.
	MaxBytes int64
}

// Send unpacks the archive that write produces, as it is produced. One that takes several parts
// is always merged, and is not staged.
func (u Uploader) Send(ctx context.Context, to client.File, options client.UnpackOptions, write func(io.Writer) error) error {
	packed, packing := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(packing)
		packing.CloseWithError(err)
		written <- err
	}()
	script := fmt.Sprintf(`mkdir -p -- %s && cat ./* | tar -xzp --no-same-owner --no-overwrite-dir -C %[1]s -f -`, proc.ShellQuote(to.Path))
	err := u.inParts(ctx, to.User, packed, script, func(whole io.Reader) error { return u.Berthd.Unpack(ctx, to, whole, options) })
	_ = packed.Close()
	if writeErr := <-written; !errors.Is(writeErr, io.ErrClosedPipe) {
		return cmp.Or(writeErr, err)
	}
	return err
}

// Upload is the client's, for a file of any size.
func (u Uploader) Upload(ctx context.Context, to client.File, mode fs.FileMode, content io.Reader) error {
	const format = `mkdir -p -- %s && new=$(mktemp -p %[1]s .berth-XXXXXX) && ` +
		`{ cat ./* >"$new" && chmod %o "$new" && mv -fT -- "$new" %s || ! rm -f "$new"; }`
	script := fmt.Sprintf(format, proc.ShellQuote(path.Dir(to.Path)), mode.Perm(), proc.ShellQuote(to.Path))
	return u.inParts(ctx, to.User, content, script, func(whole io.Reader) error { return u.Berthd.Upload(ctx, to, mode, whole) })
}

// inParts calls atOnce if one request can carry the content. Otherwise it uploads parts, and runs
// a script in their directory once all have arrived.
func (u Uploader) inParts(ctx context.Context, user string, content io.Reader, script string, atOnce func(io.Reader) error) (err error) {
	if u.MaxBytes == 0 {
		return atOnce(content)
	}
	next := func() ([]byte, error) { return io.ReadAll(io.LimitReader(content, u.MaxBytes)) }
	part, err := next()
	if err != nil {
		return err
	} else if int64(len(part)) < u.MaxBytes {
		return atOnce(bytes.NewReader(part))
	}
	dir, err := runScript(ctx, u.Berthd, wire.Exec{Command: "mktemp -d /tmp/berth-parts-XXXXXX", Cwd: "/", User: user})
	dir = strings.TrimSpace(dir)
	if err != nil || !strings.HasPrefix(dir, "/tmp/berth-parts-") {
		return cmp.Or(err, errGarbled)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		_, removal := runScript(ctx, u.Berthd, wire.Exec{Command: "rm -rf -- " + proc.ShellQuote(dir), Cwd: "/", User: user})
		err = cmp.Or(err, removal)
	}()
	for number := 0; len(part) > 0; number++ {
		file := client.File{Path: fmt.Sprintf("%s/%06d", dir, number), User: user}
		if err := u.Berthd.Upload(ctx, file, 0o600, bytes.NewReader(part)); err != nil {
			return err
		}
		if part, err = next(); err != nil {
			return err
		}
	}
	_, err = runScript(ctx, u.Berthd, wire.Exec{Command: "set -o pipefail; " + script, Cwd: dir, User: user})
	return err
}
