package yamlfile_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/berth-run/berth/internal/test/rig"
	"github.com/berth-run/berth/internal/yamlfile"
)

func TestFilesAsPeopleWriteThem(t *testing.T) {
	comment := func(bytes int) string { return "args: {}\n#" + strings.Repeat("x", bytes-len("args: {}\n#")) }
	laughs := []byte("args:\n  a0: &a0 [x]\n")
	for i := range 40 {
		laughs = fmt.Appendf(laughs, "  a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range [][2]string{
		{"args: {day: 2027-01-02, at: [2027-01-02 10:00:00], count: 3}", `{"at":["2027-01-02 10:00:00"],"count":3,"day":"2027-01-02"}`},
		{"args: {codes: {404: gone, true: ok}}", `{"codes":{"404":"gone","true":"ok"}}`},
		{"args: {a: &base {day: 2027-01-02}, b: {<<: *base, n: 1}}", `"b":{"day":"2027-01-02","n":1}`},
		{"\uFEFFargs:\r\n  a: b\r\n", `{"a":"b"}`},
		{"# a note\nargs:\u00a0{}", "line 2 has a no-break space"},
		{"args: &self {a: *self}", "contains itself"},
		{string(laughs), "excessive aliasing"},
		{"args: {a: " + strings.Repeat("[", 1<<20), "depth"},
		{comment(16 << 20), "{}"},
		{comment(16<<20 + 1), "limit of 16 MiB"},
	} {
		var file struct{ Args yamlfile.Object }
		err := yamlfile.Read(rig.WriteFile(t, t.TempDir(), "file.yaml", c[0]), &file)
		encoded, _ := json.Marshal(file.Args)
		if got := fmt.Sprint(string(encoded), " ", err); !strings.Contains(got, c[1]) {
			t.Errorf("%.80q gives %.300s, want %s", c[0], got, c[1])
		}
	}
}
