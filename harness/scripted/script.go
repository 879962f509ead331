// Package scripted is a model that plays a script, so that a real agent can run with no
// key, no cost and the same result each time.
//
// It keeps no conversation state. The user's latest message picks a turn of the script, and
// the number of model replies since that message picks the step, so one server can play for
// many threads at once, and for resumed ones.
package scripted

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/yamlfile"
	"github.com/berth-run/berth/toolexec"
)

// A Script is what the model does. docs/scripted-model.md describes its YAML form.
type Script struct {
	// Key, if set, is the only key that the model accepts.
	Key   string `yaml:"key"`
	Turns []Turn `yaml:"turns"`
}

// A Turn answers one message from the user.
type Turn struct {
	// When is text that the message must contain. The first turn that fits is played.
	When  string `yaml:"when"`
	Steps []Step `yaml:"steps"`
}

// A Step does one thing. In its text, {{prompt}} stands for the user's message and
// {{result}} for the latest tool result.
type Step struct {
	Say   string `yaml:"say"`
	Think string `yaml:"think"`
	// Run is a command for the agent's shell tool.
	Run string `yaml:"run"`
	// Write makes a file with the agent's file tool.
	Write *File `yaml:"write"`
	// Call names a host tool or one of the agent's own, and Args are its arguments.
	Call string          `yaml:"call"`
	Args yamlfile.Object `yaml:"args"`
	// Server names a third party's MCP server that has the tool.
	Server string `yaml:"server"`
	// Delegate is a prompt for a subagent, which plays the turn that fits it.
	Delegate string        `yaml:"delegate"`
	Wait     time.Duration `yaml:"wait"`
	// Fail is an HTTP status. With Times, the step is passed over after that many failures.
	Fail  int `yaml:"fail"`
	Times int `yaml:"times"`
}

// A File is what a Step writes. A relative Path is in the agent's workspace.
type File struct {
	Path    string `yaml:"path"`
	Content string `yaml:"content"`
}

// Load reads a script from a YAML or JSON file.
func Load(path string) (*Script, error) {
	var script Script
	if err := yamlfile.Read(path, &script); err != nil {
		return nil, err
	}
	if err := script.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &script, nil
}

func (s *Script) validate() error {
	if len(s.Turns) == 0 {
		return errors.New("turns: the script has none")
	}
	for i, turn := range s.Turns {
		if len(turn.Steps) == 0 {
			return fmt.Errorf("turns[%d].steps: the turn has none", i)
		}
		for j, step := range turn.Steps {
			if err := step.validate(); err != nil {
				return fmt.Errorf("turns[%d].steps[%d]: %w", i, j, err)
			}
		}
	}
	return nil
}

func (s Step) validate() error {
	actions := 0
	given := []bool{
		s.Say != "", s.Think != "", s.Run != "", s.Write != nil, s.Call != "", s.Delegate != "", s.Wait != 0, s.Fail != 0,
	}
	for _, set := range given {
		if set {
			actions++
		}
	}
	switch {
	case actions != 1:
		return errors.New("a step has exactly one of say, think, run, write, call, delegate, wait and fail")
	case (s.Args != nil || s.Server != "") && s.Call == "":
		return errors.New("args and server go with call")
	case s.Times != 0 && s.Fail == 0 || s.Times < 0:
		return errors.New("times goes with fail, and is positive")
	case s.Fail != 0 && (s.Fail < http.StatusBadRequest || s.Fail > 599):
		return errors.New("fail is an HTTP status from 400 to 599")
	case s.Write != nil && s.Write.Path == "":
		return errors.New("write needs a path")
	case s.Wait < 0:
		return errors.New("wait is positive")
	}
	return nil
}

func (s Step) server() string { return cmp.Or(s.Server, toolexec.ServerName) }

// usesTool reports whether the step ends a reply, because the model must wait for a result.
func (s Step) usesTool() bool {
	return s.Run != "" || s.Write != nil || s.Call != "" || s.Delegate != ""
}

// reply returns the steps of the model's nth reply, from 0, to a message. They are pointers
// into the script, so that each has an identity. It returns false if no turn fits.
func (s *Script) reply(prompt string, n int) ([]*Step, bool) {
	for _, turn := range s.Turns {
		if !strings.Contains(strings.ToLower(prompt), strings.ToLower(turn.When)) {
			continue
		}
		var steps []*Step
		for i := range turn.Steps {
			if n == 0 {
				steps = append(steps, &turn.Steps[i])
			}
			if turn.Steps[i].usesTool() {
				n--
			}
		}
		return steps, true
	}
	return nil, false
}
