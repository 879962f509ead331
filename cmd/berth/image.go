package main

import (
	"cmp"
	"context"
	"os"

	"github.com/berth-run/berth/cmd/berth/internal/image"
	"github.com/berth-run/berth/cmd/berth/internal/terminal"
	"github.com/berth-run/berth/container/host/docker"
)

type imageCommand struct {
	Build imageBuildCommand `cmd:"" help:"Build one of Berth's images."`
	Check imageCheckCommand `cmd:"" help:"Prove, with the scripted model and no key, that an image's agents work."`
}

type imageBuildCommand struct {
	Variant  string            `arg:"" default:"default" help:"One of ${variants}."`
	Tag      string            `help:"The image's name. The default is berth:VARIANT."`
	BuildArg map[string]string `mapsep:"none" placeholder:"NAME=VALUE" help:"Set an argument of the Dockerfile."`
	NoCache  bool              `help:"Build every step again."`
}

func (c *imageBuildCommand) Run() error {
	return interruptibly(func(ctx context.Context) error {
		engine, err := docker.Connect(ctx)
		if err != nil {
			return err
		}
		options := image.Options{Tag: c.Tag, Args: c.BuildArg, NoCache: c.NoCache, Log: os.Stderr}
		if err := image.Build(ctx, engine, c.Variant, options); err != nil {
			return err
		}
		terminal.Say("Prove it with: berth image check " + cmp.Or(c.Tag, image.Tag(c.Variant)))
		return nil
	})
}
