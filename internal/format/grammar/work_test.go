package grammar

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"gasket/chat"
	"gasket/internal/format/spec"
)

// manyOf returns the format of an object with so many properties. Each has the schema, with its own number for #.
func manyOf(count int, schema string) Rest {
	properties := make([]string, count)
	for i := range properties {
		properties[i] = fmt.Sprintf(`"p%d":%s`, i, strings.ReplaceAll(schema, "#", fmt.Sprint(900-i)))
	}
	return formatted(chat.Format{Kind: chat.FormatJSONSchema, Schema: []byte(`{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`)})
}

func ofPattern(count int, pattern string) Rest {
	return manyOf(count, fmt.Sprintf(`{"type":"string","pattern":%q}`, pattern))
}

var costly = map[string]Rest{
	"classes":     ofPattern(60, `\pL{1,#}`),
	"anchored":    ofPattern(60, `^\pL{1,#}$`),
	"optional":    ofPattern(60, `(?:\pL?){#}`),
	"empty":       ofPattern(60, `(?:a?(?:^|$|){3}){#}x`),
	"repetition":  ofPattern(60, "(?:"+strings.Repeat("ab", 1000)+"){#}"),
	"folding":     ofPattern(60, "(?i)#"+strings.Repeat(`[B-\x{1E942}]`, 10)),
	"with length": manyOf(60, `{"type":"string","pattern":"^(\\p{Lu}|\\p{Ll}|\\pL\\pN)+$","maxLength":#,"format":"uri"}`),
	"keys":        manyOf(60, `{"patternProperties":{"\\pL{1,#}!":{}},"required":["`+strings.Repeat("a", 5000)+`"]}`),
}

func TestWorkIsBounded(t *testing.T) {
	m := named(t, "hermes")
	for name, rest := range costly {
		b := newBuilder(t.Context(), m.Dialect, m.vocabulary, &rest, llamaCPP, DefaultBytes)
		if _, err := b.turn(); err != nil || b.work.Left() < -maxWork/10 || b.size > DefaultBytes {
			t.Errorf("%s: %v, with %d steps left and %d bytes", name, err, b.work.Left(), b.size)
		}
	}
}

func TestWhatIsBeyondTheWorkKeepsItsType(t *testing.T) {
	named(t, "hermes").try(t, trial{
		rest:    costly["anchored"],
		allowed: []string{`{"p0":"Žluť"}`, `{"p59":"1"}`},
		refused: []string{`{"p59":1}`},
	})
}

func TestALongClassIsWrittenOnce(t *testing.T) {
	m, rest := named(t, "hermes"), ofPattern(1, `^\pL{1,200}$`)
	m.try(t, trial{
		rest:    rest,
		allowed: []string{`{"p0":"Žluť"}`, `{"p0":"` + strings.Repeat("é", 200) + `"}`},
		refused: []string{`{"p0":"1"}`, `{"p0":"` + strings.Repeat("é", 201) + `"}`},
	})
	if size := m.build(t, rest).Size(); size > 40_000 {
		t.Errorf("the grammar has %d bytes", size)
	}
}

func TestToolsLeaveAFormatItsWork(t *testing.T) {
	rest := formatted(chat.Format{Kind: chat.FormatRegex, Source: `\pL{1,900}`})
	rest.Tools = []chat.Tool{tool("costly", string(costly["classes"].Format.Schema))}
	named(t, "hermes").try(t, trial{rest: rest, allowed: []string{"Žluť"}, refused: []string{"1"}})
}

func TestWorkEndsWithItsContext(t *testing.T) {
	m, rest := named(t, "hermes"), costly["classes"]
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	b := newBuilder(ctx, m.Dialect, m.vocabulary, &rest, llamaCPP, DefaultBytes)
	if _, _ = b.turn(); len(b.classes) > 0 || b.wasted > 0 {
		t.Error("a pattern was followed")
	}
	cache := NewCache(m.Dialect, m.vocabulary)
	entry, _ := cache.find(cacheKey{})
	if cache.fill(ctx, entry, rest); !errors.Is(entry.err, context.Canceled) || len(cache.entries) > 0 {
		t.Errorf("%v, with %d entries", entry.err, len(cache.entries))
	}
}

func TestCacheBuildsEachGrammarOnce(t *testing.T) {
	m := named(t, "hermes")
	cache := NewCache(m.Dialect, m.vocabulary)
	for i, rest := range []Rest{
		ofPattern(1, "^a$"), ofPattern(1, "^b$"), {Want: Call, Tools: tools}, {Want: Call, Tools: tools, Single: true},
		{At: InCall, Tool: &note}, {At: InCall, Tool: &note, Written: []string{"text"}}, {At: InCall, Tool: &plan},
	} {
		got := make([]Grammar, 8)
		var callers sync.WaitGroup
		for i := range got {
			callers.Go(func() { got[i], _ = cache.Build(t.Context(), rest) })
		}
		callers.Wait()
		for _, g := range got {
			if g != m.build(t, rest) || unsafe.StringData(g.GBNF) != unsafe.StringData(got[0].GBNF) {
				t.Fatalf("grammar %d is another, or was built again", i)
			}
		}
	}
}

func TestCacheIsBounded(t *testing.T) {
	cache := NewCache(spec.Plain(), Vocabulary{})
	for i := range 20 {
		source := fmt.Sprintf(`{"format":{"type":"const_string","value":"%d%s"}}`, i, strings.Repeat("a", 1<<20))
		if _, err := cache.Build(t.Context(), formatted(chat.Format{Kind: chat.FormatStructuralTag, Source: source})); err != nil {
			t.Fatal(err)
		}
	}
	if len(cache.entries) != 15 || cache.bytes > maxCachedBytes {
		t.Errorf("%d entries of %d bytes", len(cache.entries), cache.bytes)
	}
}

func BenchmarkCostly(b *testing.B) {
	d, _ := spec.Named("hermes")
	for name, rest := range costly {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Build(b.Context(), d, Vocabulary{}, rest); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
