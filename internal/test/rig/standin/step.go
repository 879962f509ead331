// Package standin is the language in which tests tell the stand-in CLI what to do. The
// stand-in speaks Claude Code's stream-json, and is for faults and loads that the real CLI
// cannot be made to show.
package standin

import "encoding/json"

// StartVariable holds steps for the stand-in to take before it reads any input.
const StartVariable = "STANDIN_START"

// An Action is what a Step does. Each says which of the Step's fields it uses.
type Action string

// The actions.
const (
	// Say streams a message, with one delta for each of Pieces.
	Say Action = "say"
	// Begin is Say, without the end of the message.
	Begin Action = "begin"
	// Print writes Bytes as they are; one at a time if Count is 1.
	Print Action = "print"
	// Flood streams Count deltas, each Text repeated to Size bytes, a hundred to a message.
	Flood Action = "flood"
	// Paced streams Count deltas, Millis apart, each the time of its writing in nanoseconds.
	Paced Action = "paced"
	// Results makes Count tool calls, each with a result of Text repeated to Size bytes.
	Results Action = "results"
	// OpenTool makes a tool call with the arguments in Pieces, and CloseTool gives it the result Text.
	OpenTool  Action = "open-tool"
	CloseTool Action = "close-tool"
	// Call calls the host tool Text through the bridge.
	Call Action = "call"
	// TimeCalls calls the host tool Text Count times, Size at once, and says a Timing. The tool
	// must echo its text, which is "ping" or else Pieces.
	TimeCalls Action = "time-calls"
	// Describe says a Description of the process.
	Describe Action = "describe"
	// Shell runs Text with sh, and says its output.
	Shell Action = "shell"
	// Sleep waits for Millis, and Await until the file Text exists.
	Sleep Action = "sleep"
	Await Action = "await"
	// Result ends the turn successfully. It follows the last step by itself.
	Result Action = "result"
	// Hang ignores everything, SIGTERM too.
	Hang Action = "hang"
	// Exit writes Text to stderr and exits with the status Count. Kill dies of SIGKILL.
	Exit Action = "exit"
	Kill Action = "kill"
	// Blurt makes one non-blocking write of a tool result of Size bytes and a result line, and exits.
	Blurt Action = "blurt"
	// IgnoreBridge, as a start step, claims to connect to the bridge and never does.
	IgnoreBridge Action = "ignore-bridge"
)

// A Step is one thing for the stand-in to do.
type Step struct {
	Do     Action
	Text   string   `json:",omitempty"`
	Pieces []string `json:",omitempty"`
	Bytes  []byte   `json:",omitempty"`
	Count  int      `json:",omitempty"`
	Size   int      `json:",omitempty"`
	Millis float64  `json:",omitempty"`
}

// Script returns the prompt that makes the stand-in take the steps. Further lines are ignored.
func Script(steps ...Step) string {
	encoded, _ := json.Marshal(append([]Step{}, steps...)) // plain data
	return string(encoded)
}

// A Description is what the stand-in knows of itself. The hashes are SHA-256, in hex.
type Description struct {
	PID, UID               int
	Dir                    string
	Args, Env              []string
	PromptHash, SystemHash string
	// Earlier is the text that came before the prompt.
	Earlier string
}

// A Timing is the outcome of TimeCalls, in nanoseconds.
type Timing struct{ Median, Total int64 }
