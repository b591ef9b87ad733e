package turn

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestCostlyResumesAreWarnedOfOnce(t *testing.T) {
	var (
		slow     = prefill{tokens: 8000, wait: 1900 * time.Millisecond}
		quick    = prefill{tokens: 8000, wait: 40 * time.Millisecond}
		short    = prefill{tokens: 200, wait: time.Second}
		queued   = prefill{tokens: 8000, wait: 5 * time.Second, cache: cacheUse{7936, true}}
		uncached = prefill{tokens: 8000, wait: time.Second, cache: cacheUse{0, true}}
	)
	for name, c := range map[string]struct {
		resumes  []prefill
		warnings int
	}{
		"as slow as cold":               {slices.Repeat([]prefill{slow}, 9), 1},
		"reported as uncached":          {slices.Repeat([]prefill{uncached}, 3), 1},
		"cheap":                         {slices.Repeat([]prefill{quick}, 9), 0},
		"slow now and then":             {slices.Repeat([]prefill{slow, slow, quick}, 3), 0},
		"too short to tell":             {slices.Repeat([]prefill{short}, 9), 0},
		"cached, but behind in a queue": {slices.Repeat([]prefill{queued}, 9), 0},
	} {
		var log strings.Builder
		costs := resumeCosts{log: slog.New(slog.NewTextHandler(&log, nil))}
		costs.addCold(prefill{tokens: 4000, wait: time.Second})
		for _, resume := range c.resumes {
			costs.addResume(resume)
		}
		if got := strings.Count(log.String(), "prefix cache"); got != c.warnings {
			t.Errorf("%s: %d warnings, want %d", name, got, c.warnings)
		}
	}
}
