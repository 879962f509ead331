package server

import (
	"fmt"

	"github.com/VictoriaMetrics/metrics"
	"github.com/valyala/fasthttp"

	"github.com/berth-run/berth/internal/version"
)

func (c *containerAPI) serveMetrics(ctx *fasthttp.RequestCtx, _ []string) error {
	ctx.SetContentType("text/plain; version=0.0.4; charset=utf-8")
	metrics.ExposeMetadata(true)
	metrics.WriteGaugeUint64(ctx, fmt.Sprintf("berth_build_info{version=%q}", version.Release), 1)
	metrics.WriteGaugeUint64(ctx, "berth_operations_active", uint64(c.operations.count.Load()))
	c.runner.WriteMetrics(ctx)
	metrics.WriteProcessMetrics(ctx)
	metrics.WriteFDMetrics(ctx)
	return nil
}
