package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// none stands where a column has no sample.
var none = math.NaN()

// samples are the values of one figure.
type samples []float64

func (s samples) with(value float64) samples {
	if math.IsNaN(value) {
		return s
	}
	return append(s, value)
}

func (s samples) quantile(q float64) float64 {
	if len(s) == 0 {
		return none
	}
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)))]
}

func (s samples) median() float64 { return s.quantile(0.5) }

// short gives the median.
func (s samples) short(unit string) string {
	if len(s) == 0 {
		return ""
	}
	return figure(s.median()) + unit
}

// spread gives the median and the range.
func (s samples) spread(unit string) string {
	if len(s) == 0 || slices.Min(s) == slices.Max(s) {
		return s.short(unit)
	}
	return fmt.Sprintf("%s (%s to %s)", s.short(unit), figure(slices.Min(s)), figure(slices.Max(s)))
}

// figure rounds to three significant digits.
func figure(value float64) string {
	rounded := must(strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64))
	if rounded == 0 || math.Abs(rounded) >= 100 {
		return grouped(int(rounded))
	}
	return strconv.FormatFloat(rounded, 'f', 2-int(math.Floor(math.Log10(math.Abs(rounded)))), 64)
}

// grouped writes a whole number with commas.
func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// timed returns the milliseconds that work takes.
func timed(work func()) float64 {
	began := time.Now()
	work()
	return milliseconds(time.Since(began))
}

// medianOf takes a figure so many times, after a sixth as many that warm things up.
func medianOf(count int, take func() float64) float64 {
	var taken samples
	for range count + count/6 {
		taken = append(taken, take())
	}
	return taken[count/6:].median()
}

// perSecond turns an amount and its milliseconds into a rate.
func perSecond(amount int, ms float64) float64 { return float64(amount) / ms * 1000 }
