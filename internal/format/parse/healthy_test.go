package parse_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
)

var placeholders = strings.NewReplacer("{name}", "run_shell", "{key}", "line", "{string}", "true")

// nearMisses returns texts that resemble a marker of any dialect, and hold none of d's.
func nearMisses(d *spec.Dialect) (misses []string) {
	word := regexp.MustCompile(`[a-z]+`)
	for _, other := range spec.All() {
		// Only tags in angle brackets resemble those of other dialects.
		if other != d && (!other.InTags() || !d.InTags()) {
			continue
		}
		for _, marker := range other.Markers {
			tag := placeholders.Replace(marker.Pattern)
			title := word.ReplaceAllStringFunc(tag, func(w string) string { return strings.ToUpper(w[:1]) + w[1:] })
			misses = append(append(misses, slips(tag)...), tag, title, strings.ReplaceAll(title, "_", ""), strings.ToUpper(tag),
				strings.ReplaceAll(tag, "_", "-"), strings.ReplaceAll(tag, "｜DSML｜", ""), strings.Replace(tag, "<", "<wf:", 1), strings.Replace(tag, ">", " *>", 1))
		}
	}
	slices.Sort(misses)
	return slices.DeleteFunc(slices.Compact(misses), func(miss string) bool { return holdsMarker(d, miss) })
}

func holdsMarker(d *spec.Dialect, text string) bool {
	return slices.ContainsFunc(d.Markers, func(m spec.Marker) bool { return strings.Contains(text, d.TokenOf(m.Text)) })
}

func isIdentity(got parse.Result, m chat.Message) bool {
	return got.Content == m.Content && got.Reasoning == m.Reasoning && slices.EqualFunc(got.Calls, m.Calls, sameCall) && len(got.Repairs) == 0
}

func messageOf(text string) chat.Message {
	call := chat.Call{Name: "save_page", Arguments: `{"text":` + quoted(text) + `,"path":` + quoted(text) + `}`}
	return chat.Message{Reasoning: text, Content: text, Calls: []chat.Call{call, call}}
}

func TestNearMissesAroundANameAreNoCall(t *testing.T) {
	for name, text := range map[string]string{
		"seed_oss":    "<functon=run_shell></minimax:tool_call",
		"qwen3_xml":   "<functon=run_shell>\n</functon>",
		"deepseek_v4": "<my:invoke name=\"run_shell\">\n</my:invoke>",
	} {
		options := parse.Options{Dialect: named(t, name), Tools: contractTools}
		if got := parseEveryWay(t, options, text, false); !isIdentity(got, chat.Message{Content: text}) {
			t.Errorf("%q gives %+q", text, got)
		}
	}
}

func TestNearMissesOfEveryMarkerArriveUnchanged(t *testing.T) {
	glue := []string{"", "", " ", "\n", "\n\n", "List", "x ", "> "}
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		misses, random, failures := nearMisses(d), rand.New(rand.NewPCG(4, 4)), 0
		for _, miss := range misses {
			text := glue[random.IntN(len(glue))] + miss + glue[random.IntN(len(glue))]
			if random.IntN(2) == 0 {
				text += misses[random.IntN(len(misses))]
			}
			if holdsMarker(d, text+d.Sigil[:min(1, len(d.Sigil))]) {
				continue
			}
			m := sayable(d, messageOf(text))
			output := d.Write(m)
			if got := parse.Parse(parse.Options{Dialect: d, Tools: contractTools}, []byte(output), false, random.IntN(8)); !isIdentity(got, m) {
				t.Errorf("%q\ngives %+q", output, got)
				if failures++; failures == 3 {
					return
				}
			}
			if _, kept := clean(d, text); kept != text {
				t.Errorf("the old reply %q became %q", text, kept)
			}
		}
	})
}

// FuzzRead holds the exact reader to the identity.
func FuzzRead(f *testing.F) {
	dialects := slices.DeleteFunc(spec.All(), func(d *spec.Dialect) bool { return !d.HasCalls() })
	for i, text := range append(phrases, "List<Parameter>", "<parameter name=\"x\">3</Parameter>", "\n</Think>\n", "- ```\n<toolcall>\n") {
		f.Add(text, uint8(i), uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, family, chunk uint8) {
		d := dialects[int(family)%len(dialects)]
		isCall := slices.ContainsFunc(contractTools, func(tool chat.Tool) bool { return strings.Contains(text, tool.Name) })
		if isCall || holdsMarker(d, text) || strings.Trim(text, " \t\r\n") == "" || strings.ToValidUTF8(text, "") != text {
			t.Skip()
		}
		// Code that is left open may quote the markers after it.
		for _, m := range []chat.Message{{Content: text}, {Calls: messageOf(text).Calls}, sayable(d, messageOf(strings.NewReplacer("`", "'", "~", "'").Replace(text)))} {
			output := d.Write(m)
			if got := parse.Parse(parse.Options{Dialect: d, Tools: contractTools}, []byte(output), false, int(chunk)); !isIdentity(got, m) {
				t.Fatalf("%q\ngives %+q", output, got)
			}
		}
	})
}

func TestDeclaredNamesAndKeysAreReadWhateverTheyHold(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		for _, name := range []string{"Delete Draft", "Delete (old)", "Delete:2", "查询", "Delete/a.b"} {
			for _, key := range []string{"filter[status]", "og:title", "a b", "$top", "年"} {
				parameters := jsontext.Value(`{"properties":{` + quoted(key) + `:{"type":"string"}}}`)
				m := chat.Message{Calls: []chat.Call{{Name: name, Arguments: `{` + quoted(key) + `:"x"}`}}}
				options := parse.Options{Dialect: d, Tools: []chat.Tool{{Name: "Delete"}, {Name: name, Parameters: []byte(parameters)}}}
				if got := parseEveryWay(t, options, d.Write(m), false); !isIdentity(got, m) {
					t.Errorf("%s with %s gives %+q", name, key, got)
				}
			}
		}
		output := d.WriteCalls(chat.Call{Name: "Delete Draft", Arguments: `{}`})
		if got := parseEveryWay(t, parse.Options{Dialect: d, Tools: []chat.Tool{{Name: "Delete"}}}, output, false); len(got.Calls) > 0 {
			t.Errorf("%q gives %+q", output, got.Calls)
		}
	})
}

func TestCallsAreTextForAClientThatReadsThemItself(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		output := d.Write(chat.Message{Content: "Looking.", Calls: []chat.Call{dryRun}})
		want, old := "Looking.", chat.Message{Content: output}
		if d.Calls.PlainTags {
			want = output
		}
		if got := parseEveryWay(t, parse.Options{Dialect: d}, output, false); got.Content != want || len(got.Calls) > 0 {
			t.Errorf("with no tools it gives %+q", got)
		}
		if parse.NewCleaner(d, &chat.Request{}).Clean(&old); strings.TrimSpace(old.Content) != want {
			t.Errorf("as an old reply it becomes %q", old.Content)
		}
		if got := parseEveryWay(t, parse.Options{Dialect: d, EarlierCalls: 1}, output, false); got.Content != "Looking." || len(got.Calls) > 0 {
			t.Errorf("after a structured call it gives %+q", got)
		}
	})
}

func TestWhatAPrefillLeftOpenIsKnown(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		after := func(prefill, output string) parse.Result {
			options := parse.Options{Dialect: d, Tools: contractTools, Start: chat.InAnswer}
			options.Follow(&chat.Request{Ending: chat.ContinueMessage, Messages: []chat.Message{{Role: chat.Assistant, Content: prefill}}})
			return parseEveryWay(t, options, output, false)
		}
		example := d.WriteCalls(dryRun) + "\n```\nNothing ran."
		if got := after("For example:\n1. ```xml\n", example); !isIdentity(got, chat.Message{Content: example}) {
			t.Errorf("in a fence it gives %+q", got)
		}
		if got := after("```\nx\n```\n", d.WriteCalls(dryRun)); len(got.Calls) != 1 {
			t.Errorf("after a fence it gives %+q", got)
		}
		needsReasoning(t, d)
		m := chat.Message{Reasoning: "so six.", Content: "Six."}
		if got := after(d.Reasoning.Enter+"Two threes, ", strings.TrimPrefix(d.Write(m), d.Reasoning.Enter)); !isIdentity(got, m) {
			t.Errorf("in reasoning it gives %+q", got)
		}
	})
}

func TestNoWordsOfAnOldReplyAreLost(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		needsReasoning(t, d)
		open, closer := d.Reasoning.Enter, d.Reasoning.Close
		for _, content := range []string{
			"One" + closer + "two three", "One " + open + "two" + closer + " three", open + "One" + closer + "two" + closer + "three", open + "One two three",
		} {
			m := chat.Message{Reasoning: "Zero", Content: content}
			parse.NewCleaner(d, &chat.Request{Tools: contractTools}).Clean(&m)
			if words := strings.Fields(strings.Replace(m.Reasoning+" "+m.Content, "thought", "", 1)); !slices.Equal(words, []string{"Zero", "One", "two", "three"}) {
				t.Errorf("%q became %q and %q", content, m.Reasoning, m.Content)
			}
		}
	})
}

func TestWordsThatOnlyNameAToolAreText(t *testing.T) {
	const call = `to=functions.run_shell {"line":"ls"}`
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		for _, text := range []string{
			"list_printers", "Set to=functions.list_printers", "to=functions.list_printers", "Write <function=run_shell><parameter=line> and so on.",
		} {
			m := sayable(d, chat.Message{Reasoning: text, Content: text})
			if got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, d.Write(m), false); !isIdentity(got, m) {
				t.Errorf("%q gives %+q", text, got)
			}
		}
	})
	d := named(t, "harmony")
	for _, text := range []string{"Set to=functions.list_printers", "The header looks like: " + call} {
		if got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, d.Messages.Answer+text+"<|return|>", false); !isIdentity(got, chat.Message{Content: text}) {
			t.Errorf("%q gives %+q", text, got)
		}
	}
	for stop, want := range map[string]chat.Finish{"<|return|>": chat.FinishStop, "<|call|>": chat.FinishToolCalls} {
		p := parse.New(parse.Options{Dialect: d, Tools: contractTools})
		p.Feed([]byte(d.Messages.Answer+"Like so: "+call), false)
		if p.Stopped(stop); p.FinishReason() != want {
			t.Errorf("before %s the turn ends with %s", stop, p.FinishReason())
		}
	}
}

func TestWordsAfterAnOpenerAreKeptWhereCallsAreForbidden(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		if d.Messages != nil {
			return // there a call is a message of its own
		}
		markers := markerPattern.FindAllString(d.WriteCalls(dryRun), -1)
		output := "Wrap it in " + markers[0] + " tags, and end it with " + markers[len(markers)-1]
		got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools, NoCalls: true}, output, false)
		if !strings.Contains(got.Content, "tags, and end it with") {
			t.Errorf("%q gives %+q", output, got)
		}
	})
}
