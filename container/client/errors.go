package client

import (
	"cmp"
	"errors"
	"fmt"
)

// An Error is berthd's or a Worker's refusal of a request.
type Error struct {
	// Status is the HTTP status.
	Status int
	// Code is stable, such as "thread_busy". It is empty if a proxy on the way answered.
	Code string
	// Message is for people, and has the token redacted.
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s (%s)", e.Message, cmp.Or(e.Code, fmt.Sprint("HTTP ", e.Status)))
}

// HasCode reports whether err is a refusal with that code.
func HasCode[Code ~string](err error, code Code) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == string(code)
}

// Declined reports whether err is a 4xx refusal, after which a request is known to have done nothing.
func Declined(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status/100 == 4
}
