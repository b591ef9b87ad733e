package parse_test

import (
	"slices"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
)

func TestATokenAllocatesNothing(t *testing.T) {
	const (
		tokenBytes = 4
		// mostGrowth allows for buffers that grow by a quarter at a time.
		mostGrowth = 80
	)
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		allocations := func(rounds int) float64 {
			text := strings.Repeat("If a < b, wrap `x` in <b>bold</b>.\n日本語 goes on.\n", rounds)
			call := chat.Call{Name: "run_shell", Arguments: `{"line":` + quoted(text) + `}`}
			output := []byte(d.Write(chat.Message{Reasoning: text, Content: text, Calls: []chat.Call{call}}))
			return testing.AllocsPerRun(1, func() {
				p := parse.New(parse.Options{Dialect: d, Tools: contractTools})
				for token := range slices.Chunk(output, tokenBytes) {
					p.Feed(token, false)
					p.Events()
				}
				p.Finish(false)
			})
		}
		if short, long := allocations(100), allocations(500); long-short > mostGrowth {
			t.Errorf("five times the output takes %v allocations in place of %v", long, short)
		}
	})
}
