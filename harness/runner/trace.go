package runner

import (
	"strings"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/validate"
)

// maxTracestateBytes is what W3C Trace Context asks to be passed on.
const maxTracestateBytes = 512

// traceID returns the trace id of a well-formed traceparent, and otherwise "".
func traceID(traceparent string) string {
	fields := strings.Split(traceparent, "-")
	if len(fields) < 4 || fields[0] == "ff" || fields[0] == "00" && len(fields) > 4 || len(traceparent) > validate.MaxIDBytes ||
		validate.Line("", traceparent) != nil {
		return ""
	}
	for i, digits := range []int{2, 32, 16, 2} {
		if len(fields[i]) != digits || strings.Trim(fields[i], "0123456789abcdef") != "" ||
			digits > 2 && strings.Trim(fields[i], "0") == "" {
			return ""
		}
	}
	return fields[1]
}

// traceContext returns the headers to pass on. As the standard says, malformed ones are dropped and are no error.
func traceContext(r *harness.Request) (traceparent, tracestate string) {
	switch {
	case traceID(r.Traceparent) == "":
		return "", ""
	case len(r.Tracestate) > maxTracestateBytes || validate.Line("", r.Tracestate) != nil:
		return r.Traceparent, ""
	default:
		return r.Traceparent, r.Tracestate
	}
}
