package container_test

import (
	"os"

	"github.com/berth-run/berth/container"
)

// This is the whole of a berthd of your own. Pass Main your adapters, to serve them beside the built-in ones.
func ExampleMain() {
	os.Exit(container.Main())
}
