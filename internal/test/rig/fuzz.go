package rig

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness/event"
)

// Secret is among the values that Edit puts in.
const Secret = "marker-fuzzed-secret"

var oddValues = []string{
	`null`,
	`true`,
	`0`,
	`-1`,
	`1.5`,
	`1e999`,
	`9223372036854775807`,
	`[]`,
	`{}`,
	`[null]`,
	`[{}]`,
	`""`,
	`" "`,
	`"/"`,
	`".."`,
	`"-x"`,
	`"\u0000"`,
	`"a\r\nb"`,
	`"\ud83d"`,
	"\"\xff\"",
	`"` + Secret + `"`,
	`"` + Secret[:9] + `"`,
	`"` + Secret[9:] + `"`,
	`"` + strings.Repeat("é", 200) + `"`,
}

// Edit changes lines of JSON and leaves them JSON, which a fuzzer's own changes seldom do. Each
// four bytes of edits drop, repeat or move a line, or replace a value with an odd one or a namesake.
func Edit(text string, edits []byte) string {
	const maxEdits = 32
	lines := strings.Split(text, "\n")
	for edit := range slices.Chunk(edits[:min(len(edits)/4, maxEdits)*4], 4) {
		at := int(edit[1]) % len(lines)
		choice := int(edit[3])
		line := lines[at]
		other := choice % len(lines)
		kind := edit[0] % 8
		values := valuesIn(line)
		switch {
		case kind == 0:
			lines[at] = ""
		case kind == 1:
			lines = slices.Insert(lines, other, line)
		case kind == 2:
			lines = slices.Insert(slices.Delete(lines, at, at+1), other, line)
		case len(values) > 0:
			old := values[int(edit[2])%len(values)]
			replacement := oddValues[choice%len(oddValues)]
			donors := valuesIn(lines[other])
			if kind <= 4 {
				if i := slices.IndexFunc(donors, func(m member) bool { return m.name == old.name }); i >= 0 {
					replacement = donors[i].Raw
				}
			}
			lines[at] = line[:old.Index] + replacement + line[old.Index+len(old.Raw):]
		}
	}
	return strings.Join(lines, "\n")
}

type member struct {
	name string
	gjson.Result
}

// valuesIn returns all that is nested in a line.
func valuesIn(line string) []member {
	if !strings.HasPrefix(line, "{") || len(line) > 8<<10 || !gjson.Valid(line) {
		return nil
	}
	values := []member{{"", gjson.Parse(line)}}
	for i := 0; i < len(values); i++ {
		if values[i].Type == gjson.JSON {
			for key, value := range values[i].All() {
				values = append(values, member{key.Str, value})
			}
		}
	}
	return values[1:]
}

// A Judge gives a run to AG-UI's validator only if something new happens in it, which keeps a
// fuzzer fast. What it remembers is each type of event with the latest types that its ids had.
type Judge map[[6]event.Type]bool

// NewJudge also starts the validator, which can take longer than a fuzzer allows one input.
func NewJudge(f *testing.F) Judge {
	NewLog(f, `{"type":"RUN_STARTED","runId":"r","threadId":"t"}`+"\n"+`{"type":"RUN_ERROR","message":"m"}`+"\n")
	return Judge{}
}

// Check ends the test unless raw is a whole and valid run.
func (j Judge) Check(t testing.TB, raw string) *Log {
	t.Helper()
	log := parseLog(t, raw)
	latest := map[string]event.Type{}
	known := len(j)
	for _, e := range log.Events {
		own := cmp.Or(e.ToolCallID, e.MessageID, e.StepName, e.SubagentRunID, "none")
		content := event.Type(
			strconv.FormatBool(e.Delta+e.Content+e.Name+e.ToolCallName+e.Message == "") + strconv.FormatBool(e.SubagentRunID == ""),
		)
		j[[6]event.Type{e.Type, content, latest[own], latest[e.SubagentRunID], latest[e.ParentToolCallID]}] = true
		latest[own] = e.Type
	}
	for _, last := range latest {
		j[[6]event.Type{5: last}] = true
	}
	if len(j) > known {
		log.validate()
	}
	return log
}
