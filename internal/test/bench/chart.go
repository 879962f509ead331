package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// A bar is a row whose goal is a ratio.
type bar struct {
	name        string
	ratio, goal float64
}

// barsIn reads the page, so that the chart also has the rows of earlier runs.
func barsIn(page string) (bars []bar) {
	columns := len(againstPeer("").header)
	for line := range strings.Lines(page) {
		if cells := cellsOf(line); len(cells) == columns {
			b := bar{name: strings.ReplaceAll(cells[0], "`", "")}
			if _, err := fmt.Sscanf(cells[columns-2]+" "+cells[columns-1], "%gx %gx,", &b.ratio, &b.goal); err == nil {
				bars = append(bars, b)
			}
		}
	}
	return bars
}

// chart draws the ratios on a logarithmic axis, each with a tick at its goal.
func chart(bars []bar) string {
	const width, left, right, top, rowHeight = 880, 400, 60, 56, 26
	widest := 100.0
	for _, b := range bars {
		widest = max(widest, b.ratio)
	}
	x := func(ratio float64) float64 {
		return left + (width-left-right)*math.Log(max(ratio, 1))/math.Log(widest)
	}
	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	bottom := top + len(bars)*rowHeight
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#1f2328">`, width,
		bottom+32)
	draw(`<title>How many times better than its peer Berth is</title>`)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	draw(`<text x="16" y="28" font-size="16" font-weight="bold">How many times better than its peer Berth is</text>`)
	draw(`<text x="%d" y="28" text-anchor="end" fill="#59636e">Logarithmic scale. The black tick is the goal.</text>`, width-16)
	for _, ratio := range []float64{1, 2, 5, 10, 20, 50, 100} {
		draw(`<path d="M%.1f %dV%d" stroke="#d1d9e0"/>`, x(ratio), top-6, bottom)
		draw(`<text x="%.1f" y="%d" text-anchor="middle" fill="#59636e">%gx</text>`, x(ratio), bottom+18, ratio)
	}
	for i, b := range bars {
		y, colour := top+i*rowHeight, "#54aeff"
		if b.ratio < b.goal {
			colour = "#fb8f44"
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+13, html.EscapeString(b.name))
		draw(`<rect x="%d" y="%d" width="%.1f" height="17" fill="%s"/>`, left, y, x(b.ratio)-left, colour)
		draw(`<path d="M%.1f %dv21" stroke="#1f2328" stroke-width="2"/>`, x(b.goal), y-2)
		draw(`<text x="%.1f" y="%d">%s</text>`, x(max(b.ratio, b.goal))+6, y+13, multiple(b.ratio))
	}
	draw(`</svg>`)
	return svg.String()
}
