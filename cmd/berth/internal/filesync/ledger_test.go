package filesync

import (
	"reflect"
	"testing"

	"github.com/berth-run/berth/cmd/berth/internal/checkout"
)

// gob passes over a field that has been renamed, so only an old file shows that none has.
func TestFormat1Opens(t *testing.T) {
	want := &ledger{
		Version: ledgerVersion,
		Files:   map[string]entry{"odd\xff": {State: "labc", Stamp: stamp{Size: 1, Modified: 2, Changed: 3, Inode: 4}, Given: true}},
		Head:    checkout.Head{Branch: "main", Commit: "c0ffee"}, Repository: true,
		Marks: []string{"mark"}, Sent: map[string]state{"sent": "f00"}, Offered: map[string]state{"offered": "x01"},
	}
	if got, err := (&Syncer{Dir: "testdata/format1"}).load(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
