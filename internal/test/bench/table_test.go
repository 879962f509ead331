package main

import (
	"slices"
	"testing"
)

func TestFiguresHaveThreeDigits(t *testing.T) {
	for value, want := range map[float64]string{0: "0", 0.01234: "0.0123", -0.5: "-0.500", 9.996: "10.0", 99.96: "100", 1_234_567: "1,230,000"} {
		if got := figure(value); got != want {
			t.Errorf("figure(%v) is %s, want %s", value, got, want)
		}
	}
}

func TestATableKeepsEarlierRowsAndTheChartReadsIt(t *testing.T) {
	l := againstPeer("Peer")
	rate := row{name: "Rate", higherWins: true, goal: times(10)}
	fresh := table{header: l.header, rows: [][]string{
		{"Start"}, append([]string{rate.name}, l.cells(rate, []samples{{90, 80, 70}, {10}, nil})...), {"Never measured"},
	}}
	got := fresh.markdown("| Start | 1 ms | 20 ms | | 20.0x | 19x, met |\n| Rate | 1 | 1 | | 1.0x | 10x, missed |\n| Removed | 1 | | | | |\n")
	const want = `| Measure | Berth | Peer | Floor | Ratio | Goal |
|---|---|---|---|---|---|
| Start | 1 ms | 20 ms | | 20.0x | 19x, met |
| Rate | 80.0 (70.0 to 90.0) | 10.0 | | 8.0x | 10x, missed |
`
	if got != want {
		t.Errorf("the table is\n%s\nwant\n%s", got, want)
	}
	if bars := barsIn("Text.\n\n" + got); !slices.Equal(bars, []bar{{"Start", 20, 19}, {"Rate", 8, 10}}) {
		t.Errorf("the bars are %v", bars)
	}
}
