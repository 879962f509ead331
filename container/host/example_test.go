package host_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/container/host"
	"github.com/berth-run/berth/container/host/docker"
	"github.com/berth-run/berth/container/host/worker"
	"github.com/berth-run/berth/container/wire"
)

// connect returns the Worker that the environment names, or else local Docker.
func connect(ctx context.Context) (host.Host, error) {
	if address := os.Getenv("BERTH_URL"); address != "" {
		api, err := client.NewWorker(address, os.Getenv("BERTH_API_TOKEN"))
		return worker.NewHost(api), err
	}
	engine, err := docker.Connect(ctx)
	return docker.NewHost(engine), err
}

// This runs a command in a new container, on either host.
func Example() {
	ctx := context.Background()
	containers, err := connect(ctx)
	if err != nil {
		log.Fatal(err)
	}
	c, err := containers.Create(ctx, host.Spec{ThreadID: "example", Claim: rand.Text(), Workdir: "/workspace/shop"})
	if err != nil {
		log.Fatal(err)
	}
	code, err := c.Client.Exec(ctx, wire.Exec{Command: "uname -a", Cwd: c.Workdir, User: "agent"}, os.Stdout, os.Stderr)
	fmt.Println(code, errors.Join(err, containers.Remove(ctx, c)))
}

func ExampleLeftNothing() {
	api, err := client.NewWorker("https://berth.example.com", "token")
	if err != nil {
		log.Fatal(err)
	}
	_, err = worker.NewHost(api).Create(context.Background(), host.Spec{ThreadID: "not an id"})
	if host.LeftNothing(err) {
		fmt.Println("nothing to clean up:", err)
	}
	// Output: nothing to clean up: on a Worker, a new thread's id is 1 to 128 of A-Z a-z 0-9 _ . : -, which "not an id" is not
}
