package threads

import (
	"errors"
	"fmt"
	"testing"
)

func TestOnlyTheFirstErrorAndEveryLeftoverAreKept(t *testing.T) {
	left := func(id string) error { return leftoverError{errors.New(id + " is left")} }
	twoCauses := fmt.Errorf("%w: %w", errors.New("first"), errors.New("cause"))
	summed := FirstOf([]error{nil, left("a"), errors.Join(twoCauses, left("b")), errors.New("second"), left("c")})
	leftovers, rest := SplitLeftovers(errors.Join(summed, left("d")))
	const want = "[a is left b is left c is left d is left] first: cause"
	if got := fmt.Sprint(leftovers, rest); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if err := FirstOf([]error{nil, nil}); err != nil {
		t.Errorf("no errors were summed up as %v", err)
	}
}
