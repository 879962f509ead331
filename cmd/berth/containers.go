package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
	"github.com/berth-run/berth/cmd/berth/internal/render"
	"github.com/berth-run/berth/container/docker"
)

// The labels of a thread's container. Containers outlive releases, so these do not change.
const (
	threadLabel  = "run.berth.thread"
	projectLabel = "run.berth.project"
	workdirLabel = "run.berth.workdir"
	modelsLabel  = "run.berth.models"
)

const addBerthd = "add these lines to its Dockerfile:\n  COPY --from=berth:default /usr/local/bin/berthd /usr/local/bin/\n  CMD [\"berthd\"]"

func explainStart(err error) error {
	if errors.Is(err, docker.ErrNoBerthd) {
		return fmt.Errorf("%w; %s", err, addBerthd)
	}
	return err
}

func threadContainers(ctx context.Context, engine *docker.Engine) ([]*docker.Container, error) {
	all, err := engine.List(ctx)
	return slices.DeleteFunc(all, func(c *docker.Container) bool { return c.Labels[threadLabel] == "" }), err
}

// findContainer returns nil if the thread has none.
func findContainer(ctx context.Context, engine *docker.Engine, thread string) (*docker.Container, error) {
	all, err := threadContainers(ctx, engine)
	if i := slices.IndexFunc(all, func(c *docker.Container) bool { return c.Labels[threadLabel] == thread }); i >= 0 {
		return all[i], nil
	}
	return nil, err
}

// chooseContainer returns a thread's container, or with no thread the current project's only one.
func chooseContainer(ctx context.Context, thread string) (*docker.Container, error) {
	engine, err := docker.Connect(ctx)
	if err != nil {
		return nil, err
	}
	label, value, none := threadLabel, thread, fmt.Sprintf("thread %s has no container; berth list shows those that do", thread)
	if thread == "" {
		here, _ := os.Getwd() // git reports a directory that is gone
		project, err := checkout.Find(ctx, here)
		if err != nil {
			return nil, err
		}
		label, value, none = projectLabel, project.Top, "this project has no container; berth run --keep leaves one"
	}
	all, err := threadContainers(ctx, engine)
	if err != nil {
		return nil, err
	}
	switch all = slices.DeleteFunc(all, func(c *docker.Container) bool { return c.Labels[label] != value }); len(all) {
	case 0:
		return nil, errors.New(none)
	case 1:
		return all[0], nil
	default:
		return nil, fmt.Errorf("this project has %d containers; name a thread, which berth list shows", len(all))
	}
}

// reachContainer is chooseContainer, for work in it.
func reachContainer(ctx context.Context, thread string) (*docker.Container, error) {
	container, err := chooseContainer(ctx, thread)
	if err != nil {
		return nil, err
	}
	return container, container.Wake(ctx)
}

type listCommand struct {
	JSON bool `help:"Print a JSON object for each."`
}

func (c *listCommand) Run() error {
	engine, err := docker.Connect(context.Background())
	if err != nil {
		return err
	}
	containers, err := threadContainers(context.Background(), engine)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	if !c.JSON {
		fmt.Fprintln(table, "THREAD\tSTATE\tAGE\tIMAGE\tPROJECT")
	}
	for _, container := range containers {
		state, labels := map[bool]string{true: "running", false: "stopped"}[container.Running], container.Labels
		if c.JSON {
			printJSON(map[string]any{
				"threadId": labels[threadLabel], "state": state, "createdAt": container.Created.UTC(), "image": container.Image,
				"project": labels[projectLabel], "workdir": labels[workdirLabel], "container": container.Name,
			})
			continue
		}
		row := []string{labels[threadLabel], state, time.Since(container.Created).Round(time.Second).String(), container.Image, labels[projectLabel]}
		fmt.Fprintln(table, render.Inert(strings.Join(row, "\t")))
	}
	return table.Flush()
}

func printJSON(value any) {
	encoded, _ := json.Marshal(value, json.Deterministic(true)) // plain data
	fmt.Println(string(encoded))
}

type stopCommand struct {
	Threads []string `arg:"" optional:"" help:"The threads. The default is the current project's only one."`
	All     bool     `help:"Remove every container that berth has started."`
}

func (c *stopCommand) Run() error {
	ctx := context.Background()
	containers, err := c.choose(ctx)
	for _, container := range containers {
		if failure := container.Remove(ctx); failure != nil {
			err = errors.Join(err, failure)
		} else {
			say("Removed " + container.Name + ".")
		}
	}
	return err
}

func (c *stopCommand) choose(ctx context.Context) (containers []*docker.Container, err error) {
	if c.All {
		engine, err := docker.Connect(ctx)
		if err != nil {
			return nil, err
		}
		return engine.List(ctx)
	}
	if len(c.Threads) == 0 {
		c.Threads = []string{""}
	}
	for _, thread := range c.Threads {
		container, err := chooseContainer(ctx, thread)
		if err != nil {
			return nil, err
		}
		containers = append(containers, container)
	}
	return containers, nil
}
