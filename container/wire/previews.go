package wire

import "time"

// The headers of a request to /v1/previews/{port}/proxy.
const (
	// PreviewURLHeader is the whole URL that the browser asked for.
	PreviewURLHeader = "Berth-Preview-Url"
	// PreviewAuthorizationHeader is the browser's Authorization, whose place berthd's token takes.
	PreviewAuthorizationHeader = "Berth-Preview-Authorization"
)

// A PreviewPort is a port that may be exposed.
type PreviewPort struct {
	// Port is on the container's loopback.
	Port int `json:"port"`
	// Listening says that something accepts connections there.
	Listening bool `json:"listening"`
}

// A Preview is a port and the URL at which it is published.
type Preview struct {
	// Port is on the container's loopback.
	Port int `json:"port"`
	// URL reaches the port from outside.
	URL string `json:"url"`
	// CreatedAt is when the port was published.
	CreatedAt time.Time `json:"createdAt"`
}

// Previews is the answer to GET /v1/previews.
type Previews struct {
	// Previews are in order of port.
	Previews []Preview `json:"previews"`
	// QuietMs is how long no preview has had a request or a WebSocket open.
	QuietMs int64 `json:"quietMs"`
}
