package client_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/container/wire"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/event"
)

func ExampleClient_Run() {
	berthd := &client.Client{URL: "http://127.0.0.1:8080", Token: os.Getenv("BERTH_TOKEN")}
	request := &harness.Request{
		RunID: rand.Text(), ThreadID: "example", Harness: "claude-code", Model: "sonnet",
		Messages: []harness.Message{harness.UserMessage("List the files here.")},
	}
	for e, err := range berthd.Run(context.Background(), request) {
		switch {
		case err != nil:
			log.Fatal("the outcome was not seen: ", err)
		case e.Type == event.TextMessageContent:
			fmt.Print(e.Delta)
		case e.Final():
			fmt.Println("\nThe run is", e.Status())
		}
	}
}

// An orchestrator that has stored the Seq of the last event it handled goes on from there after a restart.
func ExampleClient_Events() {
	berthd := &client.Client{URL: "http://127.0.0.1:8080", Token: os.Getenv("BERTH_TOKEN")}
	lastSeq := int64(41)
	for e, err := range berthd.Events(context.Background(), "run-1", lastSeq) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(e.Seq, e.Type)
	}
}

func ExampleWorker() {
	ctx := context.Background()
	worker, err := client.NewWorker("https://berth.example.com", os.Getenv("BERTH_API_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := worker.CreateLease(ctx, client.LeaseSettings{ID: "fix", Workdir: "/workspace/shop", Sleeps: true}); err != nil {
		log.Fatal(err)
	}
	thread, err := worker.Thread(ctx, "fix", 0)
	if err != nil || thread == nil {
		log.Fatal("the thread was not found: ", err)
	}
	code, err := worker.Client(thread).Exec(ctx, wire.Exec{Command: "npm test"}, os.Stdout, os.Stderr)
	fmt.Println(code, err)
}

func ExampleNewWorker() {
	worker, _ := client.NewWorker("https://Berth.example.com:443/", "token")
	fmt.Println(worker.URL())
	_, err := client.NewWorker("http://berth.example.com", "token")
	fmt.Println(err)
	// Output:
	// https://berth.example.com
	// must be https unless it is on loopback, since the token would travel in the clear
}
