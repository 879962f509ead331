package main

import (
	"context"
	"fmt"

	"github.com/berth-run/berth/cmd/berth/internal/place"
)

type warmupCommand struct {
	Thread string `arg:"" optional:"" help:"The thread's id. The default is a new one."`
	setupFlags
	JSON bool `help:"Print the thread as berth status does."`
}

func (c *warmupCommand) Run() error {
	return connected(func(ctx context.Context, where place.Place) error {
		s, err := openSite(where, c.Thread, "")
		if err != nil {
			return err
		}
		s.quiet = c.JSON
		p, err := c.provision(ctx, s, true)
		if err != nil {
			return err
		}
		if err := c.prepare(ctx, p, true, true); err != nil && s.fresh {
			return s.discard(ctx, err)
		} else if err != nil {
			return err
		}
		s.print(c.JSON)
		s.hint(
			fmt.Sprintf(
				"Use it with: berth exec -t %s COMMAND, or berth run --thread %[1]s PROMPT. End it with: berth stop %[1]s",
				s.word(),
			),
		)
		return nil
	})
}
