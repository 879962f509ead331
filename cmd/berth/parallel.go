package main

import (
	"errors"
	"sync"
)

// atOnce bounds the containers that one command works on at the same time.
const atOnce = maxForks

// forEach does work for all items side by side, and joins the errors.
func forEach[T any](items []T, work func(int, T) error) error {
	errs := make([]error, len(items))
	slots := make(chan struct{}, atOnce)
	var working sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		working.Go(func() {
			errs[i] = work(i, item)
			<-slots
		})
	}
	working.Wait()
	return errors.Join(errs...)
}

// firstOf picks from the errors of work that was done side by side, which tend to be the same. It
// prefers one that has not been said.
func firstOf(joined error) error {
	var all interface{ Unwrap() []error }
	if !errors.As(joined, &all) {
		return joined
	}
	for _, err := range all.Unwrap() {
		if _, said := errors.AsType[exitCode](err); !said {
			return err
		}
	}
	return all.Unwrap()[0]
}
