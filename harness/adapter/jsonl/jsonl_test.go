package jsonl_test

import (
	"encoding/json"
	"io"
	"iter"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/berth-run/berth/harness/adapter/jsonl"
)

func each(t *testing.T, source io.Reader, visit func(*jsonl.Line)) {
	reader := jsonl.NewReader(source, t.TempDir())
	for err := error(nil); err == nil; {
		err = reader.Fill()
		for line := reader.Next(); line != nil; line = reader.Next() {
			visit(line)
		}
	}
}

func join(t *testing.T, pieces iter.Seq[string]) string {
	var whole strings.Builder
	for piece := range pieces {
		if !utf8.ValidString(piece) {
			t.Fatal("a piece ends inside a character")
		}
		whole.WriteString(piece)
	}
	return whole.String()
}

func TestShortLines(t *testing.T) {
	var got []string
	each(t, iotest.OneByteReader(strings.NewReader("{\"a\":\"한😀\"}\r\n\n  \nnoise\n[1]\n{\"a\":\"x\"}\n{\"a\":\"cu")), func(line *jsonl.Line) {
		switch {
		case line.Truncated:
			got = append(got, "truncated")
		case line.Err != nil:
			got = append(got, "unreadable "+line.Root.Raw)
		default:
			got = append(got, join(t, line.Text(line.Root.Get("a"))))
		}
	})
	if want := "한😀|unreadable noise|unreadable [1]|x|truncated"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLongLinesKeepEveryByte(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	atoms := []string{"a", "u", "d", `\\`, `\"`, `\n`, `\u00e9`, `\ud83d\ude00`, "한", "😀"}
	quoted := func() string {
		chosen := []string{atoms[random.IntN(len(atoms))], atoms[random.IntN(len(atoms))], atoms[random.IntN(len(atoms))]}
		var text strings.Builder
		for size := random.IntN(400_000); text.Len() < size; {
			text.WriteString(chosen[random.IntN(len(chosen))])
		}
		return `"` + text.String() + `"`
	}
	for range 40 {
		first := quoted()
		second := quoted()
		inner := `{"n":1,"list":[` + second + `,"short"]}`
		var want [2]string
		if err := json.Unmarshal([]byte("["+first+","+second+"]"), &want); err != nil {
			t.Fatal(err)
		}
		lines := 0
		each(t, strings.NewReader(strings.Repeat(`{"first":`+first+`,"inner":`+inner+`,"type":"t"}`+"\n", 2)), func(line *jsonl.Line) {
			lines++
			if line.Err != nil || line.Root.Get("type").Str != "t" {
				t.Fatalf("line not understood: %v", line.Err)
			}
			if join(t, line.Text(line.Root.Get("first"))) != want[0] {
				t.Fatal("first differs")
			}
			if join(t, line.Text(line.Root.Get("inner").Get("list").Array()[0])) != want[1] {
				t.Fatal("the nested string differs")
			}
			if join(t, line.Raw(line.Root.Get("inner"))) != inner {
				t.Fatal("raw JSON differs")
			}
		})
		if lines != 2 {
			t.Fatalf("got %d lines", lines)
		}
	}
}

func TestLinesThatCannotBeHeldAreReported(t *testing.T) {
	for name, long := range map[string]string{
		"many values": `{"a":[` + strings.Repeat("1,", 10<<20) + `1]}`,
		"deep":        `{"a":` + strings.Repeat("[", 15<<20),
	} {
		var errs []error
		each(t, strings.NewReader(long+"\n{}\n"), func(line *jsonl.Line) { errs = append(errs, line.Err) })
		if len(errs) != 2 || errs[0] == nil || errs[1] != nil {
			t.Errorf("%s: errors are %v", name, errs)
		}
	}
}
