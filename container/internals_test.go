package container

import (
	"github.com/rs/zerolog"

	"github.com/berth-run/berth/harness"
)

// Routes lists the route table, each as a method and a pattern.
func Routes() (routes []string) {
	for _, route := range newAPI(&machine{runner: &harness.Runner{}}, settings{token: "set"}, zerolog.Nop()).routes {
		routes = append(routes, route.method+" "+route.pattern)
	}
	return routes
}
