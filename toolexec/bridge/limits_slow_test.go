//go:build slow

package bridge_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/toolexec"
)

func TestSlowLimitOfAToolsArguments(t *testing.T) {
	measure := toolexec.Func("echo", "", func(_ context.Context, args rig.Text) (int, error) { return len(args.Text), nil })
	s := attach(t, serve(t, handler(t, measure)), false)
	call := func(size int) string {
		return s.exchange(t.Context(), callBody("echo", `{"text":"`+strings.Repeat("x", size)+`"}`))
	}
	const within = 32<<20 - 1024
	expect(t, call(within), fmt.Sprint(within))
	expect(t, call(32<<20), "limit of 32 MiB")
}
