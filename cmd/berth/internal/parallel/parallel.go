// Package parallel works on several containers side by side.
package parallel

import "sync"

// Limit is the most containers that one command works on at the same time.
const Limit = 16

// Each calls work for all items, Limit at a time, and returns each item's error in its place.
func Each[T any](items []T, work func(T) error) []error {
	errs := make([]error, len(items))
	slots := make(chan struct{}, Limit)
	var working sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		working.Go(func() {
			errs[i] = work(item)
			<-slots
		})
	}
	working.Wait()
	return errs
}
