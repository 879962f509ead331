// Package place gives threads their containers, on local Docker or on a Worker.
package place

import (
	"context"
	"errors"
	"time"

	"github.com/berth-run/berth/container/client"
	"github.com/berth-run/berth/harness/event"
)

// claimLabel holds Spec.Claim. Containers outlive releases, so no label's name changes.
const claimLabel = "run.berth.claim"

// The states of a Box.
const (
	Starting = "starting"
	Running  = "running"
	// Asleep has its files, and no process.
	Asleep = "asleep"
)

// A Box is a thread's container.
type Box struct {
	ThreadID, Claim, Workdir, Image, State string
	// Name is Docker's for the container, or the Worker's for the lease.
	Name                 string
	CreatedAt, ExpiresAt time.Time
	// Project and Models are those of the Spec. Only Docker keeps them.
	Project, Models string
	// Runs has the newest first. Only a Worker lists them.
	Runs []event.Record
	// Client is nil until Wake if runs cannot be read while the container sleeps.
	Client *client.Client
}

// A Spec describes a container to create.
type Spec struct {
	ThreadID, Claim, Project, Workdir, Image string
	// Env is berthd's on Docker, and Models tells it from another.
	Env    map[string]string
	Models string
	// Limits are for a Worker.
	Limits
	// Lasting has a Worker save the container at its deadline.
	Lasting bool
}

// Limits bound a lease. Zero is the Worker's default.
type Limits struct {
	InstanceType string        `placeholder:"TYPE" help:"On a Worker: standard-1 to standard-4."`
	IdleTimeout  time.Duration `help:"On a Worker: how long a new container may be idle. The default is 30m."`
	TTL          time.Duration `name:"ttl" help:"On a Worker: how long a new container may be up."`
}

// A Place has containers. Its methods may be called at the same time for different threads.
type Place interface {
	// Address identifies the place.
	Address() string
	// Find returns nil if the thread is known to have no container. It wakes nothing.
	Find(ctx context.Context, threadID string) (*Box, error)
	// Create returns once the container is ready. After an error, one may exist unless LeftNothing.
	Create(ctx context.Context, spec Spec) (*Box, error)
	// Fork makes one moment of a container ready to be copied. The caller closes the result.
	Fork(ctx context.Context, from *Box) (Forker, error)
	// Wake and Sleep update the Box.
	Wake(ctx context.Context, box *Box) error
	Sleep(ctx context.Context, box *Box) error
	// Remove destroys the container with all that is kept of it. Nil means that it is gone.
	Remove(ctx context.Context, box *Box) error
}

// A Forker makes copies of a container, with its agent's session and its claim, and with new tokens.
type Forker interface {
	// Start is like Create.
	Start(ctx context.Context, threadID string) (*Box, error)
	Close(ctx context.Context) error
}

// A cleanFailure is one after which no container is left.
type cleanFailure struct{ error }

func (f cleanFailure) Unwrap() error { return f.error }

// LeftNothing reports whether a create that failed with err is known to have left no container.
func LeftNothing(err error) bool {
	_, clean := errors.AsType[cleanFailure](err)
	return clean
}
