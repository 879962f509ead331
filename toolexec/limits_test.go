package toolexec_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/toolexec"
)

func TestAKeyIsRememberedForHalfAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := 0
		h := handler(t, toolexec.Func("count", "", func(context.Context, rig.Text) (int, error) {
			runs++
			return runs, nil
		}))
		defer h.Close()
		call := func(key string) string { return ask(t.Context(), h, "POST", token, key, `{"name":"count"}`) }
		call("first")
		time.Sleep(29 * time.Minute)
		call("second")
		expect(t, call("first"), `"result":1`)
		time.Sleep(2 * time.Minute)
		call("third")
		expect(t, call("first"), `"result":4`)
	})
}
