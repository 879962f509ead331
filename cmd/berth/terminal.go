package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/berth-run/berth/cmd/berth/internal/render"
)

// say prints a line for the user, apart from the command's output.
func say(text string) { fmt.Fprintln(os.Stderr, render.Inert(text)) }

// A terminal is the user's own, whatever standard input and output are connected to.
type terminal struct {
	*os.File
	lines *bufio.Reader
}

func openTerminal() (*terminal, error) {
	file, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	return &terminal{File: file, lines: bufio.NewReader(file)}, err
}

// ask reports whether the user answers yes.
func (t *terminal) ask(question string) bool {
	fmt.Fprintf(t, "%s [y/N] ", render.Inert(question))
	answer, _ := t.lines.ReadString('\n') // no answer is a no
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
