package render

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
)

// diffLines is how much of a patch is shown.
const diffLines = 200

type styledLine struct {
	look style
	text string
}

// A Patch is the beginning of one, and a count of all of it.
type Patch struct {
	Files, Added, Removed int

	lines   []styledLine
	omitted int
}

// ReadPatch reads git's format.
func ReadPatch(patch io.Reader) (p Patch) {
	inHunk, binary := false, false
	for reader := bufio.NewReader(patch); ; {
		line, ok := shortLine(reader)
		if !ok {
			return p
		}
		look := dim
		switch {
		case strings.HasPrefix(line, fileHeader):
			p.Files++
			inHunk = false
			binary = false
			look = bold
		case binary || !inHunk && (strings.HasPrefix(line, "index ") || strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ")):
			continue
		case line == "GIT binary patch":
			binary = true
			line = "(binary)"
		case strings.HasPrefix(line, "@@"):
			inHunk = true
			look = cyan
		case inHunk && strings.HasPrefix(line, "+"):
			p.Added++
			look = green
		case inHunk && strings.HasPrefix(line, "-"):
			p.Removed++
			look = red
		}
		if len(p.lines) < diffLines {
			p.lines = append(p.lines, styledLine{look, line})
		} else {
			p.omitted++
		}
	}
}

const fileHeader = "diff --git "

func (p Patch) rest() string {
	if p.omitted == 0 {
		return ""
	}
	return fmt.Sprintf("… and %d more lines", p.omitted)
}

// Show prints it in colour.
func (p Patch) Show(notes *os.File) {
	s := stillScreen(notes, notes)
	for _, line := range p.lines {
		s.note(s.paint(line.look, Inert(line.text)))
	}
	if p.omitted > 0 {
		s.note(s.paint(dim, p.rest()))
	}
	added := s.paint(green, fmt.Sprint("+", p.Added))
	removed := s.paint(red, fmt.Sprint("-", p.Removed))
	s.note(fmt.Sprintf("%s changed, %s %s", Count(p.Files, "file"), added, removed))
}

// shortLine returns the next line, cut to the reader's buffer.
func shortLine(reader *bufio.Reader) (string, bool) {
	beginning, long, err := reader.ReadLine()
	line := string(beginning)
	if long {
		line += "…"
	}
	for long {
		_, long, _ = reader.ReadLine()
	}
	return line, err == nil
}
