package e2e_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/internal/test/rig"
)

func TestACommandNeverTakesPartOfItsInputForAll(t *testing.T) {
	t.Parallel()
	b := rig.StartBerthd(t, nil)
	command := wire.Exec{Command: `while read -r line; do echo "$line"; done; echo whole`}
	var output strings.Builder
	_, err := b.Client.ExecWithInput(t.Context(), command, strings.NewReader("one\ntwo\n"), &output, &output)
	rig.Check(t, err)
	rig.Expect(t, output.String(), "^one\ntwo\nwhole\n$")

	failing := io.MultiReader(strings.NewReader("one\n"), iotest.ErrReader(io.ErrNoProgress))
	if _, err := b.Client.ExecWithInput(t.Context(), command, failing, io.Discard, io.Discard); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("got %v from input that failed", err)
	}

	// The connections are the tunnel's own, the command's, and last the one that carries the input.
	connections := make(chan net.Conn, 3)
	faulty := *b.Client
	faulty.HTTP = &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{}).DialContext(ctx, network, address)
		connections <- conn
		return conn, err
	}}}
	endless, typing := io.Pipe()
	defer typing.Close()
	echoed, echoing := io.Pipe()
	rest := make(chan []byte)
	go func() {
		_, _ = typing.Write([]byte("one\n"))
		_, _ = io.ReadFull(echoed, make([]byte, 4))
		<-connections
		<-connections
		_ = (<-connections).Close()
		more, _ := io.ReadAll(echoed)
		rest <- more
	}()
	code, err := faulty.ExecWithInput(t.Context(), command, endless, echoing, io.Discard)
	_ = echoing.Close()
	if more := <-rest; code != 137 || err != nil || len(more) > 0 {
		t.Errorf("after a cut the command went on to print %q, and ended with %d and %v", more, code, err)
	}
}
