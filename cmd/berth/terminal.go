package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-run/berth/cmd/berth/internal/render"
)

// say prints a line for the user, apart from the command's output.
func say(text string) { fmt.Fprintln(os.Stderr, render.Inert(text)) }

func printJSON(value any) { writeJSON(os.Stdout, value) }

func writeJSON(output io.Writer, value any) {
	encoded, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // plain data
	fmt.Fprintln(output, string(encoded))
}

// A terminal is the user's own, whatever standard input and output are connected to.
type terminal struct {
	file   *os.File
	lines  chan string
	listen func()
}

// openTerminal returns nil if the process has none.
func openTerminal() *terminal {
	file, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	t := &terminal{file: file, lines: make(chan string, 64)}
	t.listen = sync.OnceFunc(func() {
		go func() {
			defer close(t.lines)
			for lines := bufio.NewScanner(file); lines.Scan(); {
				t.lines <- lines.Text()
			}
		}()
	})
	return t
}

// ask returns "y" for yes, "a" for all, and anything else for no. What was typed before the
// question does not answer it.
func (t *terminal) ask(ctx context.Context, question string) string {
	return map[string]string{"y": "y", "yes": "y", "a": "a", "all": "a"}[t.read(ctx, question)]
}

// read returns the line that answers a question, in lower case, or nothing if ctx ends.
func (t *terminal) read(ctx context.Context, question string) string {
	discardInput(t.file)
	for t.listen(); len(t.lines) > 0; {
		<-t.lines
	}
	fmt.Fprint(t.file, render.Inert(question), " ")
	select {
	case line := <-t.lines:
		return strings.ToLower(strings.TrimSpace(line))
	case <-ctx.Done():
		fmt.Fprintln(t.file)
		return ""
	}
}
