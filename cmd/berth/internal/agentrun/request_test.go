package agentrun

import (
	"os"
	"testing"

	"github.com/berth-run/berth/internal/test/rig"
)

func TestLimitsOfAnAttachedImage(t *testing.T) {
	const limit = 16 << 20
	path := rig.WriteFile(t, t.TempDir(), "image", "GIF89a")
	for size, accepted := range map[int64]bool{limit: true, limit + 1: false, 16 * limit: false} {
		rig.Check(t, os.Truncate(path, size))
		if _, err := readImage(path); (err == nil) != accepted {
			t.Errorf("an image of %d bytes: %v", size, err)
		}
	}
}
