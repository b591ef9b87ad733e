package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/parsertest"
)

func casesOf(t *testing.T, d *spec.Dialect) []parsertest.Case {
	return slices.DeleteFunc(parsertest.Cases(t), func(c parsertest.Case) bool { return c.Dialect != d.Name })
}

func caseBody(c *parsertest.Case, members ...string) string {
	if len(c.Tools) > 0 {
		members = append(members, `"tools":`+apitest.Marshal(c.Tools))
	}
	if len(c.ToolChoice) > 0 {
		members = append(members, `"tool_choice":`+string(c.ToolChoice))
	}
	return Body("Go", append(members, Streamed)...)
}

func resultOf(r Reply) parse.Result {
	return parse.Result{Reasoning: r.Reasoning, Content: r.Content, Calls: r.Calls, Finish: r.Finish}
}

// The cases give the results of the parser alone, so nothing is rewound.
func TestEveryCaseInRealIDs(t *testing.T) {
	for _, d := range spec.All() {
		if cases := casesOf(t, d); len(cases) > 0 {
			t.Run(d.Name, func(t *testing.T) {
				r := NewRig(t, Setup{Dialect: d.Name, Real: true, Flags: []string{"--strict", "off"}})
				f := &family{r, d, r.Model}
				for i := range cases {
					f.passes(t, &cases[i])
				}
			})
		}
	}
}

func (f *family) passes(t *testing.T, c *parsertest.Case) {
	output, member := c.Output, thinkingOn
	switch opened := f.prompt(t, true).Start == chat.InReasoning; {
	case c.Thinking:
		output = f.opening(t) + output
	case opened && f.prompt(t, false).Start == chat.InReasoning:
		output = f.dialect.Reasoning.Close + output
	case opened:
		member = thinkingOff
	}
	ids, limit := f.idsOf(output, c.Expect.Quotes), 100_000
	if c.Cut() {
		limit = len(ids)
	}
	// The model has nothing to add when it is asked for an answer.
	var asked atomic.Bool
	f.Play(func(enginetest.Request) enginetest.Output {
		if asked.Swap(true) {
			return enginetest.Output{}
		}
		return enginetest.Output{IDs: ids}
	})
	got := f.Chat(caseBody(c, member, fmt.Sprintf(`"max_tokens":%d`, limit)))
	if stop := slices.IndexFunc(ids, f.isStop); stop >= 0 && stop < len(ids)-1 {
		// No engine goes on after a stop token, so the calls that the case has there are never written.
		written := f.Model.Tokenizer.Decode(ids[:stop+1])
		c.Expect.Calls = c.Expect.Calls[:len(parse.Parse(c.Options(f.dialect), []byte(written), false, 0).Calls)]
	}
	got.Reasoning, _, _ = strings.Cut(got.Reasoning, "\n\nI have thought about this enough")
	if err := c.Check(resultOf(got)); err != nil {
		t.Errorf("%s: %v %s", c.ID, err, got.Error)
	}
	if legs := len(f.Legs()); legs > 1 && (got.Content != "" || len(got.Calls) > 0) {
		t.Errorf("%s: %d legs, though the first had an answer", c.ID, legs)
	}
}

func (f *family) isStop(id int32) bool { return slices.Contains(f.Model.StopIDs, id) }

// idsOf spells a quoted stop token in ordinary ones, which is the only way for a model to write it and go on.
func (f *family) idsOf(output string, quotes bool) (ids []int32) {
	vocabulary := f.Model.Tokenizer
	all := vocabulary.EncodeString(output)
	for i, id := range all {
		if quotes && f.isStop(id) && i < len(all)-1 {
			ids = append(ids, vocabulary.EncodePlain(string(vocabulary.Bytes(id)))...)
		} else {
			ids = append(ids, id)
		}
	}
	return ids
}

func TestEveryCaseThroughChatMode(t *testing.T) {
	for _, d := range spec.All() {
		t.Run(d.Name, func(t *testing.T) {
			g, u := serveChat(t, "--dialect", d.Name)
			u.play(saysHello)
			apitest.Equal(t, summary(g.Chat(Body("Go", runTool))), "|Hello.||stop")
			for _, c := range casesOf(t, d) {
				output := c.Output
				if c.Thinking {
					output = d.Reasoning.Open + "\n" + output
				}
				u.play(streams(saying(output), ending(string(c.Finish))))
				if err := c.Check(resultOf(g.Chat(caseBody(&c)))); err != nil {
					t.Errorf("%s: %v", c.ID, err)
				}
			}
		})
	}
}
