package schema

import (
	"fmt"
	"strings"
	"testing"
)

func TestPatternsTakeBoundedWork(t *testing.T) {
	text := func(n int, end string) []byte { return []byte(`"` + strings.Repeat("a", n) + end + `"`) }
	for _, c := range []struct {
		schema string
		value  []byte
		passes bool
	}{
		{`{"pattern":"^\\pL{1,900}$"}`, text(900, ""), true},
		{`{"pattern":"^\\pL{1,900}$"}`, text(901, ""), false},
		{`{"pattern":"^[a-z]*$"}`, text(1<<20, "!"), false},
		{`{"pattern":"\\pL{1,900}!"}`, text(100, ""), false},
		// These fail their schemas, but it takes too long to find out.
		{`{"pattern":"\\pL{1,900}!"}`, text(1<<20, ""), true},
		{`{"pattern":"(?:` + strings.Repeat("b", 2000) + `){1000}"}`, text(1, ""), true},
		// A match that was given up is no evidence either way.
		{`{"not":{"not":{"pattern":"\\pL{1,900}!"}}}`, text(20_000, "!"), true},
		{`{"patternProperties":{"\\pL{1,900}!":{}},"additionalProperties":false}`, fmt.Appendf(nil, `{%s:1}`, text(20_000, "!")), true},
	} {
		s := New([]byte(c.schema), Limits{})
		if err := s.Check(c.value); (err == nil) != c.passes || s.graph.matching.Left() < -10_000 {
			t.Errorf("%.60s on %d bytes: %v, with %d steps left", c.schema, len(c.value), err, s.graph.matching.Left())
		}
	}
}
