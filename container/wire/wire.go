// Package wire holds the bodies of berthd's container routes, for both ends of them.
// docs/container-api.md describes the routes.
package wire

import "time"

// Exec is the body of POST /v1/exec-stream.
type Exec struct {
	// Command is a script for bash -l.
	Command   string            `json:"command"`
	Cwd       string            `json:"cwd,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	TimeoutMs int64             `json:"timeoutMs,omitzero"`
	User      string            `json:"user,omitempty"`
}

// An ExecLine is one line of its response.
type ExecLine struct {
	// Type is "start", "stdout", "stderr", "heartbeat", and last "complete" or "error".
	Type string `json:"type"`
	Data string `json:"data,omitempty"`
	// Exact holds the bytes of Data if they are not UTF-8.
	Exact    []byte `json:"base64,omitempty"`
	ExitCode *int   `json:"exitCode,omitzero"`
	Error    string `json:"error,omitempty"`
}

// A TerminalControl is a text frame of a terminal. Binary frames are its input and output.
type TerminalControl struct {
	// Type is "resize", from the client, or "exit", from berthd.
	Type     string `json:"type"`
	Cols     uint16 `json:"cols,omitzero"`
	Rows     uint16 `json:"rows,omitzero"`
	ExitCode *int   `json:"exitCode,omitzero"`
}

// A Listing is one page of a directory, in order of name.
type Listing struct {
	Path    string  `json:"path"`
	Entries []Entry `json:"entries"`
	// Next, if set, is the value of "after" that gives the next page.
	Next string `json:"next,omitempty"`
}

// An Entry describes a file without following a link.
type Entry struct {
	Name string `json:"name"`
	// Type is "file", "directory", "symlink" or "other".
	Type string `json:"type"`
	Size int64  `json:"size"`
	// Mode is the permissions in octal.
	Mode       string    `json:"mode"`
	ModifiedAt time.Time `json:"modifiedAt"`
	Target     string    `json:"target,omitempty"`
}

// A TunnelNotice is a text frame of GET /v1/tunnels: first the Port, then each Connection to it.
type TunnelNotice struct {
	Port       int    `json:"port,omitzero"`
	Connection string `json:"connection,omitempty"`
}
