package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth-run/berth/harness/event"
	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/test/rig/standin"
)

// guardedRoutes are those of the OpenAPI document, which a test of the server holds to its route table.
func guardedRoutes() []string {
	routes := slices.DeleteFunc(rig.BerthdAPI().Routes(), func(route string) bool { return route == "GET /health" })
	return append(routes, "PUT /v1/previews/*/proxy") // it takes any method
}

// aim fills in a route.
func aim(route, id string) (method, path string) {
	method, path, _ = strings.Cut(route, " ")
	return method, strings.ReplaceAll(path, "*", id)
}

func TestEveryRouteButHealthNeedsTheToken(t *testing.T) {
	b := withStandIn(t, vars{"ANTHROPIC_API_KEY": rig.ModelKey})
	request := rig.ServeTools(t, does(step{Do: standin.Shell, Text: `printf %s "$ANTHROPIC_API_KEY"`}, step{Do: standin.Sleep, Millis: 600_000}), rig.Echo())
	request.RunID = request.ThreadID // so that one id names both in any route
	placeholder := b.Begin(request).Until(event.TextMessageContent).Delta
	routes := append(guardedRoutes(), "GET /nothing")
	for _, token := range []string{"", "wrong", rig.Token + "x", rig.Token[1:], strings.ToUpper(rig.Token), request.ToolExecToken, placeholder, rig.ModelKey} {
		b.Client.Token = token
		status, text := b.Do("GET", "/health", nil)
		equal(t, "health", fmt.Sprint(status, text), "200ok")
		for _, route := range routes {
			method, path := aim(route, request.RunID)
			expectRefusal(t, b, method, path+"?cancel=true&token="+rig.Token, nil, 401, "unauthorized", "BERTH_TOKEN")
		}
	}
	b.Client.Token = rig.Token
	record, err := b.Client.Record(t.Context(), request.RunID)
	rig.Check(t, err)
	equal(t, "the run's status", record.Status, event.Running)
	t.Logf("%d routes", len(routes)-1)
}

func TestWithoutATokenNoOtherRouteIsServed(t *testing.T) {
	rig.NeedRoot(t)
	b := withStandIn(t, vars{"BERTH_TOKEN": "", "BERTH_AUTH": "none"})
	request := does(say("hi"))
	b.Run(request).Succeeded()
	for _, route := range guardedRoutes() {
		method, path := aim(route, request.RunID)
		if route != "POST /run" {
			expectRefusal(t, b, method, path, nil, 404, "not_found", "no such route")
		}
	}
}
