package server

import (
	"context"
	"sync/atomic"

	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/harness"
)

// maxOperations bounds the commands, transfers, terminals and tunnels in progress.
const maxOperations = 1024

const tooManyOperations harness.RefusalCode = "too_many_operations"

// ErrShuttingDown refuses new operations at shutdown, and is why those in progress end.
var ErrShuttingDown = harness.Refuse(harness.ShuttingDown, "berthd is shutting down")

// operations counts the commands, transfers, terminals and tunnels in progress.
type operations struct {
	// stopping ends at shutdown.
	stopping context.Context
	count    atomic.Int64
}

// limited refuses a request past maxOperations, or at shutdown.
func (o *operations) limited(handle handler) handler {
	return func(ctx *fasthttp.RequestCtx, params []string) error {
		if o.stopping.Err() != nil {
			return ErrShuttingDown
		}
		defer o.count.Add(-1)
		if o.count.Add(1) > maxOperations {
			return harness.Refuse(tooManyOperations,
				"%d commands, transfers and terminals are in progress, which is the limit", maxOperations)
		}
		return handle(ctx, params)
	}
}
