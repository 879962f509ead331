package render

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// A Progress is a bar on a terminal, and elsewhere only a line at the end.
type Progress struct {
	screen      *screen
	label       string
	total, done int64
	drawn       time.Time
}

// NewProgress starts a bar for so many bytes.
func NewProgress(notes *os.File, label string, total int64) *Progress {
	return &Progress{screen: stillScreen(notes, notes), label: label, total: total}
}

// Add counts more bytes as done.
func (p *Progress) Add(bytes int64) {
	const width = 24
	if p.done += bytes; !p.screen.live || time.Since(p.drawn) < 50*time.Millisecond {
		return
	}
	filled := int(min(width, width*p.done/max(p.total, 1)))
	bar := p.screen.paint(cyan, strings.Repeat("█", filled)) + p.screen.paint(dim, strings.Repeat("░", width-filled))
	fmt.Fprintf(p.screen.notes, "\r\x1b[K%s %s %s of %s", p.label, bar, Size(p.done), Size(p.total))
	p.drawn, p.screen.status = time.Now(), true
}

// Close removes the bar.
func (p *Progress) Close() { p.screen.Close() }

// Size writes a number of bytes for people.
func Size(bytes int64) string {
	value, units := float64(bytes)/1024, []string{"KiB", "MiB", "GiB"}
	for ; value >= 1024 && len(units) > 1; units = units[1:] {
		value /= 1024
	}
	return fmt.Sprintf("%.1f %s", value, units[0])
}

// diffLines is how much of a patch is shown.
const diffLines = 200

// Diff shows the beginning of a patch in colour, and a count of all of it.
func Diff(notes *os.File, patch io.Reader) {
	s := stillScreen(notes, notes)
	var files, added, removed, lines int
	inHunk, binary := false, false
	for reader := bufio.NewReader(patch); ; {
		line, ok := shortLine(reader)
		if !ok {
			break
		}
		look := dim
		switch {
		case strings.HasPrefix(line, "diff --git "):
			files, inHunk, binary, look = files+1, false, false, bold
		case binary || !inHunk && (strings.HasPrefix(line, "index ") || strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ")):
			continue
		case line == "GIT binary patch":
			binary, line = true, "(binary)"
		case strings.HasPrefix(line, "@@"):
			inHunk, look = true, cyan
		case inHunk && strings.HasPrefix(line, "+"):
			added, look = added+1, green
		case inHunk && strings.HasPrefix(line, "-"):
			removed, look = removed+1, red
		}
		if lines++; lines <= diffLines {
			s.note(s.paint(look, Inert(line)))
		}
	}
	if lines > diffLines {
		s.note(s.paint(dim, fmt.Sprintf("… and %d more lines", lines-diffLines)))
	}
	s.note(fmt.Sprintf("%s changed, %s %s", Count(files, "file"), s.paint(green, fmt.Sprint("+", added)), s.paint(red, fmt.Sprint("-", removed))))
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

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
