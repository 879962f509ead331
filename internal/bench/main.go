// Command bench measures berthd and its peers by turns, in a network namespace with only
// loopback, and checks that every byte arrived. Arguments pick the rows whose names hold them.
package main

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/berth-run/berth/internal/rig"
)

// A measure is one row of the table.
type measure struct {
	name, unit string
	// higherWins is set for rates.
	higherWins bool
	// goal is how many times better than the peer Berth should be.
	goal float64
	// agents is the PATH on which the runner finds its CLI. The default has the stand-in.
	agents func() string
	// take returns one sample from a runner that has just been started.
	take func(r *runner) float64
	// peer, if set, gives the other side's sample, in place of take on TanStack's runner.
	peer func(w *world) float64
}

func main() {
	rounds := flag.Int("rounds", 5, "samples of each measure, for each side")
	flag.Parse()
	rig.Isolated(rig.Needs{Agents: []string{"claude", "codex", "opencode", "grok", "gemini"}, Programs: []string{"./cmd/berthd"}}, func() int {
		world := newWorld()
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
		fmt.Fprintln(table, "| Measure\t| Berth\t| Peer\t| Ratio\t| Goal\t|\n|---\t|---\t|---\t|---\t|---\t|")
		for _, m := range measures {
			if flag.NArg() == 0 || slices.ContainsFunc(flag.Args(), func(word string) bool { return strings.Contains(strings.ToLower(m.name), word) }) {
				fmt.Fprintln(os.Stderr, "measuring:", m.name)
				fmt.Fprintln(table, world.row(m, *rounds))
			}
		}
		check(table.Flush())
		return 0
	})
}

func (w *world) row(m measure, rounds int) string {
	var ours, theirs []float64
	if m.agents == nil {
		m.agents = rig.StandInAgent
	}
	if m.peer == nil {
		m.peer = func(w *world) float64 { return w.sample(m, tanstack) }
	}
	for range rounds {
		ours, theirs = append(ours, w.sample(m, berthd)), append(theirs, m.peer(w))
	}
	ratio := median(theirs) / median(ours)
	if m.higherWins {
		ratio = 1 / ratio
	}
	verdict := "met"
	if ratio < m.goal {
		verdict = "missed"
	}
	return fmt.Sprintf("| %s\t| %s\t| %s\t| %.1fx\t| %gx, %s\t|", m.name, summary(ours, m.unit), summary(theirs, m.unit), ratio, m.goal, verdict)
}

func (w *world) sample(m measure, kind side) float64 {
	r := w.start(kind, m.agents())
	defer r.stop()
	return m.take(r)
}

// summary gives the median and the range.
func summary(samples []float64, unit string) string {
	return fmt.Sprintf("%s%s (%s to %s)", figure(median(samples)), unit, figure(slices.Min(samples)), figure(slices.Max(samples)))
}

// figure rounds to three significant digits.
func figure(value float64) string {
	scale := math.Pow(10, math.Floor(math.Log10(value))-2)
	return strconv.FormatFloat(math.Round(value/scale)*scale, 'f', max(0, int(math.Round(-math.Log10(scale)))), 64)
}

func median(samples []float64) float64 { return quantile(samples, 0.5) }

func quantile(samples []float64, q float64) float64 {
	return slices.Sorted(slices.Values(samples))[int(q*float64(len(samples)))]
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func expect[T comparable](what string, got, want T) {
	if got != want {
		panic(fmt.Sprintf("%s is %.300s, not %.300s", what, fmt.Sprint(got), fmt.Sprint(want)))
	}
}
