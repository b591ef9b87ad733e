package bundle_test

import (
	"testing"

	"gasket/internal/format/bundle"
)

func TestEveryModelPassesItsCheck(t *testing.T) {
	forEveryModel(t, func(t *testing.T, m *bundle.Model) {
		read := 0
		for _, result := range m.Check() {
			if result.Differences != nil {
				t.Errorf("%s: %q: %q", result.Sample, result.Output, result.Differences)
			} else if result.Skipped == "" {
				read++
			}
		}
		if m.Template() != "" && (m.Dialect.HasCalls() && read < 8 || read == 0) {
			t.Errorf("only %d samples were tried", read)
		}
	})
}
