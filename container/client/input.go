package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"

	"github.com/berth-run/berth/container/wire"
)

const (
	// A chunk is at most inputReads of inputReadBytes.
	inputReadBytes = 32 << 10
	inputReads     = 24
	// inputWindow is how many chunks may be on their way. A Worker would buffer any number.
	inputWindow = 4
)

// feeder gives a script its input from a tunnel. Chunks come after their lengths, and each is
// acknowledged with a byte. Only a length of 0 ends the input: if the tunnel breaks, the command
// is killed, so that it cannot take a part for the whole. It is one line, which keeps the
// script's line numbers.
const feeder = `exec < <(exec 2>/dev/null 8<>/dev/tcp/127.0.0.1/%d || kill 0; trap : PIPE; while read -r n <&8; do ` +
	`[ "$n" != 0 ] || exit; head -c "$n" <&8 || { [ $? != 141 ] || exit; break; }; printf . >&8; done; kill -0 $$ && kill -KILL 0); `

// ExecWithInput is as [Client.ExecWithInput].
func (r *routes) ExecWithInput(ctx context.Context, command wire.Exec, input io.Reader, stdout, stderr io.Writer) (int, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var taken atomic.Bool
	port, err := r.listen(ctx, 0, func(conn net.Conn) {
		if !taken.Swap(true) {
			if err := feed(ctx, conn, input); err != nil {
				cancel(fmt.Errorf("the command's input cannot be read: %w", err))
			}
			_, _ = io.Copy(io.Discard, conn) // closing first could cut off the last chunks
		}
	})
	if err != nil {
		return 0, err
	}
	command.Command = fmt.Sprintf(feeder, port) + command.Command
	code, err := r.Exec(ctx, command, stdout, stderr)
	if err != nil && ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return code, err
}

// feed returns only errors of input. The other end deals with a broken connection. Each chunk
// costs a process there, so what has gathered meanwhile goes as one.
func feed(ctx context.Context, conn net.Conn, input io.Reader) error {
	reads := make(chan []byte, inputReads)
	failure := make(chan error, 1)
	go func() {
		defer close(reads)
		for buffer := make([]byte, inputReadBytes); ; {
			n, err := input.Read(buffer)
			if n > 0 {
				select {
				case reads <- slices.Clone(buffer[:n]):
				case <-ctx.Done():
					err = ctx.Err()
				}
			}
			if err != nil {
				failure <- err
				return
			}
		}
	}()
	sent := 0
	for chunk := range reads {
		for range len(reads) {
			chunk = append(chunk, <-reads...)
		}
		sent++
		if !sendChunk(conn, chunk) || sent >= inputWindow && !acknowledged(conn) {
			return nil
		}
	}
	if err := <-failure; !errors.Is(err, io.EOF) {
		return err
	}
	sendChunk(conn, nil)
	return nil
}

func sendChunk(conn net.Conn, chunk []byte) bool {
	_, err := conn.Write(append(fmt.Appendln(nil, len(chunk)), chunk...))
	return err == nil
}

func acknowledged(conn net.Conn) bool {
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err == nil
}
