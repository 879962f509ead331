package main

import (
	"fmt"
	"math"
)

// A row names a figure.
type row struct {
	name, unit string
	// higherWins is set for rates.
	higherWins bool
	goal       goal
}

// ratio says how many times better ours is than theirs.
func (r row) ratio(ours, theirs samples) float64 {
	if r.higherWins {
		return ours.median() / theirs.median()
	}
	return theirs.median() / ours.median()
}

// A goal is what the design asks of a row. The zero value asks nothing.
type goal struct {
	text string
	met  func(o outcome) bool
}

// An outcome is a row's medians, and how many times better than the peer Berth is.
type outcome struct{ berth, floor, ratio float64 }

func times(ratio float64) goal {
	return goal{fmt.Sprintf("%gx", ratio), func(o outcome) bool { return o.ratio >= ratio }}
}

func (g goal) verdict(o outcome) string {
	switch {
	case g.met == nil:
		return ""
	case g.met(o):
		return g.text + ", met"
	default:
		return g.text + ", missed"
	}
}

func multiple(ratio float64) string {
	if math.IsNaN(ratio) {
		return ""
	}
	return fmt.Sprintf("%.1fx", ratio)
}

// A layout turns a row's samples into the cells after its name.
type layout struct {
	header []string
	cells  func(r row, columns []samples) []string
}

// A trial returns one sample for each row of its measure.
type trial func() []float64

// byTurns is a measure with a trial for each column. A nil one leaves its column empty.
func byTurns(rows []row, columns ...trial) measure {
	return measure{rows: rows, round: func() [][]float64 {
		round := make([][]float64, len(rows))
		for _, take := range columns {
			var values []float64
			if take != nil {
				values = take()
			}
			for i := range rows {
				round[i] = append(round[i], none)
				if i < len(values) {
					round[i][len(round[i])-1] = values[i]
				}
			}
		}
		return round
	}}
}

// againstPeer takes the columns Berth, peer and floor.
func againstPeer(peer string) layout {
	return layout{[]string{"Measure", "Berth", peer, "Floor", "Ratio", "Goal"}, func(r row, c []samples) []string {
		o := outcome{berth: c[0].median(), floor: c[2].median(), ratio: r.ratio(c[0], c[1])}
		return []string{c[0].spread(r.unit), c[1].spread(r.unit), c[2].short(r.unit), multiple(o.ratio), r.goal.verdict(o)}
	}}
}

// atBothSizes is a measure with a column for a size and one for ten times it. Each name has a %s
// for the two.
func atBothSizes(size int, take func(size int) []float64, names ...string) measure {
	var rows []row
	for _, name := range names {
		rows = append(rows, row{name: fmt.Sprintf(name, grouped(size)+" / "+grouped(10*size)), unit: " ms"})
	}
	large := func() []float64 { return take(10 * size) }
	if *usualOnly {
		large = nil
	}
	return byTurns(rows, func() []float64 { return take(size) }, large)
}

// growth takes the columns of atBothSizes.
var growth = layout{[]string{"Measure", "Usual size", "Ten times it", "Growth"}, func(r row, c []samples) []string {
	return []string{c[0].spread(r.unit), c[1].spread(r.unit), multiple(c[1].median() / c[0].median())}
}}
