package main

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/berth-run/berth/cmd/berth/internal/config"
	"github.com/berth-run/berth/cmd/berth/internal/records"
	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/broker"
)

// maxInputBytes bounds a prompt or an image, so that a request stays within berthd's limit.
const maxInputBytes = 16 << 20

// request builds the run request, all but its tools and secrets.
func (c *runCommand) request(thread *records.Thread, settings *config.Config) (*harness.Request, error) {
	message, err := c.message()
	if err != nil {
		return nil, err
	}
	if c.Timeout < 0 {
		return nil, errors.New("--timeout must be positive")
	}
	return &harness.Request{
		RunID:         uuid.NewString(),
		ThreadID:      thread.ID,
		Harness:       "claude-code",
		Model:         cmp.Or(c.Model, thread.Model, settings.Model, "sonnet"),
		Messages:      append(slices.Clone(thread.Messages), message),
		Workdir:       thread.Workdir,
		SystemPrompts: slices.Concat(settings.SystemPrompts, c.System),
		Env:           settings.Env,
		TimeoutMs:     c.Timeout.Milliseconds(),
	}, nil
}

func (c *runCommand) message() (harness.Message, error) {
	message := harness.UserMessage(c.Prompt)
	if c.Prompt == "-" {
		text, err := readInput("the prompt", os.Stdin)
		if err != nil {
			return message, err
		}
		message = harness.UserMessage(strings.TrimPrefix(string(text), "\uFEFF"))
	}
	if strings.TrimSpace(message.Content[0].Text) == "" {
		return message, errors.New("the prompt is empty")
	}
	for _, path := range c.Attach {
		image, err := readImage(path)
		if err != nil {
			return message, err
		}
		message.Content = append(message.Content, image)
	}
	return message, nil
}

func readImage(path string) (harness.Part, error) {
	file, err := os.Open(path)
	if err != nil {
		return harness.Part{}, err
	}
	defer file.Close()
	content, err := readInput(path, file)
	if err != nil {
		return harness.Part{}, err
	}
	kind := http.DetectContentType(content)
	if !slices.Contains(harness.ImageTypes, kind) {
		return harness.Part{}, fmt.Errorf("%s is not a PNG, JPEG, GIF or WebP image", path)
	}
	return harness.Part{Type: "image", Source: harness.ImageSource{Type: "data", MimeType: kind, Value: base64.StdEncoding.EncodeToString(content)}}, nil
}

func readInput(name string, source io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(source, maxInputBytes+1))
	if len(content) > maxInputBytes {
		return nil, fmt.Errorf("%s is longer than the limit of %d MiB", name, maxInputBytes>>20)
	}
	return content, err
}

// modelKeys returns the scripted model's keys if it is in use, and otherwise the user's.
func modelKeys(modelEnv map[string]string) map[string]string {
	keys := map[string]string{}
	for _, vendor := range broker.Vendors {
		for _, name := range vendor.KeyVariables {
			if keys[name] = os.Getenv(name); len(modelEnv) > 0 {
				keys[name] = modelEnv[name]
			}
		}
	}
	return keys
}
