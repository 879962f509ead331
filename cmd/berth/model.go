package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/berth-run/berth/cmd/berth/internal/models"
	"github.com/berth-run/berth/internal/proc"
)

type modelCommand struct {
	Script string `arg:"" type:"path" help:"The script, in YAML."`
	Listen string `default:"127.0.0.1:0" placeholder:"HOST:PORT" help:"Where to listen. The default is a free port on loopback."`
}

func (c *modelCommand) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server, err := models.ServeScript(c.Script, c.Listen)
	if err != nil {
		return err
	}
	defer server.Close()
	fmt.Fprintf(os.Stderr, "The scripted model is at %s. Give berthd, or an agent, these variables:\n", server.URL)
	fmt.Println(strings.Join(proc.Environ(server.Env()), "\n"))
	<-ctx.Done()
	return nil
}
