package render

import (
	"fmt"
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
	p.done += bytes
	if !p.screen.live || time.Since(p.drawn) < 50*time.Millisecond {
		return
	}
	filled := int(min(width, width*p.done/max(p.total, 1)))
	bar := p.screen.paint(cyan, strings.Repeat("█", filled)) + p.screen.paint(dim, strings.Repeat("░", width-filled))
	fmt.Fprintf(p.screen.notes, "\r\x1b[K%s %s %s of %s", p.label, bar, Size(p.done), Size(p.total))
	p.drawn = time.Now()
	p.screen.status = true
}

// Close removes the bar.
func (p *Progress) Close() { p.screen.Close() }

// Size writes a number of bytes for people.
func Size(bytes int64) string {
	value := float64(bytes) / 1024
	units := []string{"KiB", "MiB", "GiB"}
	for ; value >= 1024 && len(units) > 1; units = units[1:] {
		value /= 1024
	}
	return fmt.Sprintf("%.1f %s", value, units[0])
}

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Age writes how long ago something was, to the second.
func Age(since time.Time) string { return time.Since(since).Round(time.Second).String() }
