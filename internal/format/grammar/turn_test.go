package grammar

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"gasket/chat"
	"gasket/internal/format/origin"
	"gasket/internal/format/schema"
	"gasket/internal/format/spec"
	"gasket/internal/testing/grammartest"
	"gasket/internal/testing/parsertest"
)

// cleanTrials has the calls of the dialect's clean cases.
func (m model) cleanTrials(cases []parsertest.Case) []trial {
	var trials []trial
	for _, c := range cases {
		if c.Dialect != m.Name || c.Kind != "clean" || len(c.Expect.Calls) == 0 {
			continue
		}
		var calls []string
		for _, call := range c.Expect.Calls {
			calls = append(calls, call.Name, string(call.Arguments))
		}
		trials = append(trials, trial{rest: Rest{Want: Call, Tools: c.ChatTools()}, allowed: []string{m.write(calls...)}})
	}
	return trials
}

// faultTrial has a call that is broken in each way that a grammar is there to prevent.
func (m model) faultTrial() trial {
	good := m.write("note", `{"text":"a <b> | c <| d","days":2}`)
	refused := []string{
		"", m.answer(" \n"), good + "more",
		m.write("nope", `{}`), m.write("note", `{"days":2}`), m.write("note", `{"text":"a","days":"two"}`),
		m.write("note", `{"text":"a","text":"b"}`), m.write("note", `{"text":"a","other":1}`),
		strings.Replace(good, "note", "note\nand so on", 1),
	}
	for _, marker := range m.OwnMarkers() {
		if !strings.HasSuffix(marker.Text, ">") || marker.Role >= spec.AnswerOpen && spec.IsCommonTag(marker.Text) {
			continue
		}
		misspelt := strings.TrimSuffix(marker.Text, ">") + "s>"
		refused = append(refused, m.answer("See "+misspelt+" here"), m.answer(marker.Text+" here"),
			strings.Replace(good, "<b>", marker.Text, 1))
		if strings.Contains(good, marker.Text) {
			refused = append(refused, strings.Replace(good, marker.Text, "", 1), strings.Replace(good, marker.Text, misspelt, 1))
		}
	}
	if m.Calls.Style == spec.JSONArguments {
		refused = append(refused, strings.Replace(good, "<b>", "\n", 1), strings.Replace(good, "<b>", `\ud83d`, 1))
	}
	if closer := m.Calls.Parameter.Close; strings.Contains(closer, "DSML") {
		refused = append(refused,
			strings.Replace(good, closer, "</｜DSML｜>\n", 1), strings.Replace(good, "<b>", "</|DSML|parameter>", 1),
			strings.Replace(good, `"true"`, `"false"`, 1), strings.Replace(good, `"false"`, `"true"`, 1),
			m.answer("<|DSML|tool_calls>"))
	}
	allowed := []string{good, m.write("note", `{"days":-7,"text":"日本 🥾 <"}`), m.answer("<b>a</b> < b[0]")}
	return trial{Rest{Want: ProseOrCall, Tools: []chat.Tool{note, ping}}, allowed, refused}
}

func TestCleanCallsPassAndFaultsDoNot(t *testing.T) {
	cases := parsertest.Cases(t)
	eachDialect(t, func(t *testing.T, m model) {
		for _, trial := range append(m.cleanTrials(cases), m.faultTrial()) {
			m.try(t, trial)
		}
	})
}

var onlyPing = []chat.Tool{ping}

func TestRestOfCall(t *testing.T) {
	eachDialect(t, func(t *testing.T, m model) {
		// after returns what follows the first argument.
		after := func(calls ...string) string {
			whole, end := m.write(calls...), cmp.Or(m.Calls.QuoteClose, `"`)
			if m.Calls.Style == spec.TaggedArguments {
				end = m.Calls.Parameter.CloseOf("text")
			}
			_, rest, _ := strings.Cut(whole, "41"+end)
			return rest
		}
		const first = `{"text":"41"`
		rest := Rest{At: InCall, Tool: &note, Written: []string{"text"}, Tools: onlyPing, Index: 1}
		second := after("note", first+`}`, "ping", `{}`)
		trial := trial{rest, []string{after("note", first+`}`), after("note", first+`,"days":1}`)},
			[]string{after("note", first+`,"text":"b"}`), after("note", first+`,"days":1.5}`)}}
		m.try(t, trial)

		trial.allowed, trial.refused = []string{second}, nil
		if !m.Calls.Single {
			m.try(t, trial)
		}
		trial.rest.Single, trial.allowed, trial.refused = true, nil, []string{second}
		m.try(t, trial)

		trial.rest.Written = []string{"days"}
		trial.allowed, trial.refused = []string{after("note", first+`,"text":""}`)}, []string{after("note", first+`}`)}
		m.try(t, trial)
	})
}

func TestOtherPlaces(t *testing.T) {
	eachDialect(t, func(t *testing.T, m model) {
		call := m.write("ping", `{}`)
		opened := strings.TrimSuffix(m.Calls.Opener(), `"`)
		m.try(t, trial{Rest{Want: Call, Tools: onlyPing, Opened: opened}, []string{call[len(opened):]}, []string{call + call + "x"}})
		empty := ""
		if m.Answer.Always {
			empty = m.Answer.Open + m.Answer.Close
		}
		m.try(t, trial{Rest{Want: Call, Tools: onlyPing, Kept: "é.\n", Lead: m.Reasoning.Leave},
			[]string{"é.\n" + m.Reasoning.Leave + empty + call}, []string{call, "é.\n" + m.Reasoning.Leave + m.answer("No.")}})
		m.try(t, trial{Rest{Want: Prose, Tools: onlyPing}, []string{m.answer("No.")}, []string{call}})
		if m.Messages == nil {
			m.try(t, trial{Rest{Want: ProseOrCall, Tools: onlyPing}, []string{m.Answer.Open + "Yes." + m.Answer.Close + m.Calls.Lead + call}, nil})
		}
		if m.Calls.BlockOpen != "" {
			var later origin.Builder
			m.AppendCalls(&later, []chat.Call{{Name: "ping", Arguments: "{}"}}, 7)
			next := m.Calls.Between + strings.TrimPrefix(later.Text().String, m.Calls.BlockOpen) + m.End
			m.try(t, trial{Rest{At: BetweenCalls, Tools: onlyPing, Index: 7}, []string{m.Calls.BlockClose + m.End, next}, []string{"x", call}})
		}
	})
}

func TestMarkupIsWrittenInTokens(t *testing.T) {
	eachDialect(t, func(t *testing.T, m model) {
		g := m.build(t, Rest{Want: ProseOrCall, Tools: tools})
		pieces := m.split(m.write("note", `{"text":"a","days":1}`))
		starts := []grammartest.Matcher{m.compile(t, g.EBNF)}
		// llama.cpp would abort on a token that follows free text which may end as the token begins.
		if strings.HasPrefix(cmp.Or(m.Calls.Opener(), "<"), "<") && (m.Calls.Parameter.Open == "" || m.Calls.Parameter.Close != "") {
			starts = append(starts, m.compile(t, g.GBNF))
		}
		for _, start := range starts {
			for i, piece := range pieces {
				spelt := slices.Clone(pieces)
				spelt[i].ID = -1
				if end, ok := follow(start, spelt); piece.ID >= 0 && ok && end.Done() {
					t.Errorf("%s can be spelt out", piece.Text)
				}
			}
		}
	})
}

// phrases tempt a writer into markup.
func (m model) phrases() []string {
	phrases := []string{"<", "</", "<|", "\n", `"`, "}", " a b", "日本", "<b>", "<|stray|>"}
	for _, marker := range m.OwnMarkers() {
		phrases = append(phrases, marker.Text)
	}
	return phrases
}

func TestRandomCallsParseAndFitTheirSchemas(t *testing.T) {
	eachDialect(t, func(t *testing.T, m model) {
		tools := tools
		if strings.Contains(m.Calls.Parameter.Close, "{key}") { // No grammar can repeat a key that is not declared.
			tools = []chat.Tool{note, ping, tool(plan.Name, strings.Replace(string(plan.Parameters), `"additionalProperties":{"type":"boolean"}`, `"properties":{"a":{"type":"boolean"}}`, 1))}
		}
		g := m.build(t, Rest{Want: Call, Tools: tools})
		forLlama, forXGrammar := m.compile(t, g.GBNF), m.compile(t, g.EBNF)
		for seed := range uint64(30) {
			random := rand.New(rand.NewPCG(seed, 1))
			pieces, isControl := forXGrammar.Random(random, 60, m.phrases()), m.isControl
			if seed%2 == 0 {
				// The GBNF spells a few tokens, which a model would still write as tokens.
				pieces, isControl = forLlama.Random(random, 60, m.phrases()), nil
				m.checkNoAbort(t, forLlama, pieces)
			}
			got := m.parse(pieces, tools, false, isControl)
			if len(got.Calls) == 0 || len(got.Repairs) > 0 || strings.TrimSpace(got.Content+got.Reasoning) != "" {
				t.Fatalf("seed %d: %q gives %+v", seed, grammartest.Join(pieces), got)
			}
			checkCalls(t, tools, got.Calls)
		}
	})
}

func checkCalls(t *testing.T, tools []chat.Tool, calls []chat.Call) {
	t.Helper()
	for _, call := range calls {
		declared := (&chat.Request{Tools: tools}).Tool(call.Name)
		if declared == nil {
			t.Fatalf("%+v is not declared", call)
		}
		if err := schema.New(declared.Parameters, schema.Limits{}).Check([]byte(call.Arguments)); err != nil {
			t.Errorf("%+v: %v", call, err)
		}
	}
}

func (m model) checkNoAbort(t *testing.T, at grammartest.Matcher, pieces []grammartest.Piece) {
	t.Helper()
	for _, piece := range pieces {
		steps := []string{piece.Text}
		if piece.ID < 0 {
			steps = strings.Split(piece.Text, "")
		}
		for _, step := range steps {
			for text, id := range m.vocabulary.Control {
				if at.Aborts(id, text) {
					t.Fatalf("llama.cpp would abort on %s within %q", text, grammartest.Join(pieces))
				}
			}
			at, _ = at.Accept(piece.ID, []byte(step))
		}
	}
}

func TestRandomProseStartsNoCall(t *testing.T) {
	eachDialect(t, func(t *testing.T, m model) {
		start := m.compile(t, m.build(t, Rest{Want: Prose}).GBNF)
		for seed := range uint64(20) {
			pieces := start.Random(rand.New(rand.NewPCG(seed, 2)), 30, m.phrases())
			m.checkNoAbort(t, start, pieces)
			got := m.parse(pieces, tools, false, m.isControl)
			if len(got.Calls) > 0 || got.Content == "" || parsertest.Leak(m.Name, got) != "" {
				t.Fatalf("seed %d: %q gives %+v", seed, grammartest.Join(pieces), got)
			}
		}
	})
}

func TestAfter(t *testing.T) {
	const firstByte = 1000
	for _, name := range []string{"deepseek_v4", "gemma4", "harmony"} {
		m := named(t, name)
		spellings := map[int32][]byte{}
		var ids []int32
		for _, piece := range m.split(m.write("note", `{"text":"日<","days":12}`)) {
			for _, b := range []byte(piece.Text) {
				if piece.ID < 0 {
					ids, spellings[firstByte+int32(b)] = append(ids, firstByte+int32(b)), []byte{b}
				}
			}
			if piece.ID >= 0 {
				ids, spellings[piece.ID] = append(ids, piece.ID), []byte(piece.Text)
			}
		}
		m.vocabulary.Bytes = func(id int32) []byte { return spellings[id] }
		g, from := m.build(t, Rest{Want: Call, Tools: []chat.Tool{note}, Single: true}), 0
		if _, err := g.After(t.Context(), m.vocabulary, ids[1:]); err == nil {
			t.Errorf("%s: ids that do not fit pass", name)
		}
		// Each grammar comes from the one before, as after repeated failovers.
		for to := 1; to <= len(ids); to++ {
			if to < len(ids) && (to%5 > 0 || !utf8.RuneStart(spellings[ids[to]][0])) {
				continue
			}
			var err error
			if g, err = g.After(t.Context(), m.vocabulary, ids[from:to]); err != nil {
				t.Fatalf("%s at %d: %+v, %v", name, to, g, err)
			}
			if from = to; m.compile(t, g.GBNF).Done() != (to == len(ids)) {
				t.Fatalf("%s: wrong about ending at %d", name, to)
			}
		}
	}
}

func TestSizeIsBounded(t *testing.T) {
	m := named(t, "deepseek_v4")
	many := make([]chat.Tool, 1000)
	for i := range many {
		many[i] = tool(fmt.Sprint("tool_", i), strings.ReplaceAll(string(plan.Parameters), "sign", fmt.Sprint("sign", i)))
	}
	const limit = 100_000
	rest := Rest{At: InCall, Tool: &note, Tools: many, Limits: Limits{Bytes: limit}}
	if g := m.build(t, rest); max(len(g.GBNF), len(g.EBNF)) > 2*limit {
		t.Errorf("%d and %d bytes", len(g.GBNF), len(g.EBNF))
	}
	after := func(calls ...string) string { return strings.SplitN(m.write(calls...), "\n", 3)[2] }
	m.try(t, trial{rest,
		[]string{after("note", `{"text":"a"}`, "tool_999", `{"sign999":"<","stops":[{"at":"x"}]}`)},
		[]string{after("note", `{}`), after("note", `{"text":"a"}`, "tool_1000", `{}`)}})
}

func TestMisuseIsAnError(t *testing.T) {
	hermes := named(t, "hermes")
	for _, rest := range []Rest{{At: InCall}, {Want: Call}, {Want: Call, Tools: tools, Opened: "<x"}} {
		if _, err := Build(t.Context(), hermes.Dialect, hermes.vocabulary, rest); err == nil {
			t.Errorf("no error for %+v", rest)
		}
	}
	if _, err := Build(t.Context(), spec.Plain(), Vocabulary{}, Rest{Want: Call, Tools: tools}); err == nil {
		t.Error("no error for a call in a dialect that has none")
	}
}

func BenchmarkBuild(b *testing.B) {
	d, _ := spec.Named("deepseek_v4")
	m := madeUp(d)
	for b.Loop() {
		if _, err := Build(b.Context(), d, m.vocabulary, Rest{At: InCall, Tool: &plan, Tools: tools}); err != nil {
			b.Fatal(err)
		}
	}
}
