package conformance

import (
	"context"
	"errors"
	"net/http"
	"strings"
)

var accessChecks = []check{
	{"access", "no token and a wrong one are refused", (*subject).strangers},
	{"access", "a bad request is refused with a cause and a code", (*subject).badRequests},
}

func (s *subject) strangers(ctx context.Context) error {
	routes := []string{
		"POST /run",
		"GET /runs/a",
		"GET /runs/a/events",
		"POST /v1/exec-stream",
		"GET /v1/files?path=/etc/hostname",
		"GET /v1/terminal",
		"GET /metrics",
	}
	if s.worker != nil {
		lease := "/v1/sandboxes/" + s.id
		routes = []string{
			"GET /v1/readiness",
			"POST /v1/sandboxes",
			"GET " + lease,
			"POST " + lease + "/exec-stream",
			"GET " + lease + "/files?path=/etc/hostname",
			"GET /threads/" + s.id,
			"POST /threads/" + s.id + "/tokens",
			"GET /runs/a?threadId=" + s.id,
			"POST /tool-exec/a?threadId=" + s.id,
		}
	}
	var errs []error
	for _, route := range routes {
		method, path, _ := strings.Cut(route, " ")
		for _, token := range []string{"", "not-the-token"} {
			_, err := s.answers(ctx, http.StatusUnauthorized, token, method, path, nil)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (s *subject) badRequests(ctx context.Context) error {
	start := "/run"
	if s.worker != nil {
		start = "/runs"
	}
	_, invalid := s.answers(ctx, http.StatusBadRequest, s.token, http.MethodPost, start, struct{}{})
	_, unknown := s.answers(ctx, http.StatusNotFound, s.token, http.MethodGet, "/runs/absent?threadId="+s.id, nil)
	return errors.Join(invalid, unknown)
}
