package dialect_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"gasket/chat"
	"gasket/dialect"
	"gasket/internal/format/grammar"
	"gasket/internal/format/proof"
	"gasket/internal/format/spec"
	"gasket/parser"
)

// Users keep dialect files, so this one must never be edited.
const version1 = `version: 1
name: mine
stop_tokens: ["<end>"]
reasoning:
  open: "<plan>"
  close: "</plan>\n"
calls:
  head: "<call name={name}>\n"
  parameter:
    open: "<arg key={key}>"
    close: "</arg>\n"
  tail: "</call>"
`

func TestAFileLoadsHoweverItWasSaved(t *testing.T) {
	windows := strings.ReplaceAll(version1, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for _, source := range []string{version1, windows, "\ufeff" + windows, wide, "---\n" + version1 + "---\n", strings.TrimSpace(version1)} {
		d, err := dialect.Load(strings.NewReader(source))
		if err != nil {
			t.Fatalf("%q: %v", source, err)
		}
		got, err := d.Write(chat.Message{Reasoning: "Hm.", Calls: []chat.Call{{Name: "f", Arguments: `{"a": [1]}`}}})
		if got != "<plan>Hm.</plan>\n<call name=f>\n<arg key=a>[1]</arg>\n</call>" || !slices.Equal(d.StopTokens(), []string{"<end>"}) {
			t.Errorf("%q writes %q, %v", source, got, err)
		}
	}
}

func TestAFaultIsNamedWithItsLine(t *testing.T) {
	const last = "  tail: \"</call>\"\n"
	for _, c := range []struct{ from, to, want string }{
		{version1, "", "the file is empty"},
		{version1, "Hello", "line 1: a dialect file must be a group of keys"},
		{version1, strings.Repeat("#\n", 1<<20), "at most 256 KiB"},
		{"version: 1\n", "", "line 1: version is missing"},
		{"version: 1\n", "later: key\nversion: 2\n", `line 2: the file has version "2"`},
		{"name: mine", "name: my own", "line 2: name must be"},
		{"name: mine", "name: a\nname: b", "line 3: name was already given on line 2"},
		{"  tail:", "  tale:", `line 12: unknown key "calls.tale"; the keys here are lead, `},
		{"  tail:", "\ttail:", "line 12"},
		{`"</call>"`, `"</call a="b">"`, "line 12: this is not valid YAML"},
		{"  tail:", " tail:", "line 12: this is not valid YAML"},
		{"version: 1", "```yaml\nversion: 1", "line 1: this is not valid YAML"},
		{"name: mine", "name: mine # caf\xe9", "line 2: the file must be saved as UTF-8"},
		{`["<end>"]`, `"<end>"`, "line 3: stop_tokens must be a list"},
		{`["<end>"]`, `[[EOS]]`, "line 3: stop_tokens[0] must be text"},
		{`["<end>"]`, `[""]`, "line 3: stop_tokens[0] is empty"},
		{`"</plan>\n"`, `</plan>\n`, `line 6: reasoning.close must be in double quotes`},
		{`"</plan>\n"`, `"<plan>"`, "line 6: reasoning.close has the marker <plan>, which is already in reasoning.open"},
		{`"</plan>\n"`, `"DONE"`, "line 6: reasoning.close must begin with a marker"},
		{"  close: \"</plan>\\n\"\n", "", "line 5: reasoning.open needs reasoning.close"},
		{"{name}", "{tool}", "line 8: calls.head cannot have the placeholder {tool}"},
		{"<arg key={key}>", "<{key}>", "line 10: calls.parameter.open has the marker <{key}>"},
		{`"</call>"`, `"<end>"`, "line 12: calls.tail has the marker <end>, which is already in stop_tokens"},
		{last, last + "  quote: <q>\n", "line 13: calls.quote contradicts calls.parameter"},
		{last, last + "  block_close: </all>\n", "line 13: calls.block_close needs calls.block_open"},
		{last, last + "  arguments: python\n", "line 13: calls.arguments contradicts quote and parameter"},
		{last, last + "  literals: ruby\n", `line 13: calls.literals has "ruby"`},
		{last, last + "answer: {open: SAY}\n", "line 13: answer.open must begin with a marker"},
		{last, last + "markers: [\"{words}!\"]\n", "line 13: markers[0] cannot begin with a placeholder"},
		{last, last + "forms: [{tail: </b>}]\n", "line 13: forms[0].head is missing"},
		{last, last + "  plain_tags: maybe\n", "line 13: calls.plain_tags must be true or false"},
		{last, last + "signs: [{}]\n", "line 13: signs[0] needs template"},
		{last, last + "layouts:\n- sign: {tokens: [a]}\n  calls: {tail: </other>}\n", "line 15: layouts[0].calls.tail may differ from calls.tail only in white space"},
		{last, last + "prompt: {renderer: jinja}\n", `line 13: prompt.renderer has "jinja", which is not one of [harmony`},
		{last, last + "prompt: {renderer: harmony, budget: b}\n", "line 13: prompt.renderer runs no template"},
		{last, last + "prompt:\n  efforts: [low]\n  default_effort: high\n", `line 15: prompt.default_effort has "high"`},
		{last, last + "prompt: {call_id: same}\n", "line 13: prompt.call_id must have {index}"},
		{last, last + "other_tokens: &a [a]\nsigns: [{tokens: *a}]\n", "line 14: signs[0].tokens must be written out"},
		{last, last + "---\nname: second\n", "line 13: a file holds one dialect"},
		{`"</arg>\n"`, `"</b>"`, "line 7: calls describes markup that gasket cannot read back"},
	} {
		if _, err := dialect.Load(strings.NewReader(strings.Replace(version1, c.from, c.to, 1))); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func builtIn(tb testing.TB) (all []*dialect.Dialect) {
	for _, name := range dialect.Names() {
		d, err := dialect.Named(name)
		if err != nil {
			tb.Fatal(err)
		}
		all = append(all, d)
	}
	return all
}

func TestEveryBuiltInFileLoadsAgain(t *testing.T) {
	for _, d := range builtIn(t) {
		if again, err := dialect.Load(strings.NewReader(d.Source())); err != nil || again.Name() != d.Name() {
			t.Errorf("%s: %v", d.Name(), err)
		}
	}
}

func TestWriteRefusesWhatItCannotWrite(t *testing.T) {
	for _, c := range []struct {
		name    string
		message chat.Message
	}{
		{"plain", chat.Message{Reasoning: "Hm."}},
		{"plain", chat.Message{Calls: []chat.Call{{Name: "f", Arguments: "{}"}}}},
		{"glm47", chat.Message{Calls: []chat.Call{{Name: "f", Arguments: `{"a": `}}}},
	} {
		d, _ := dialect.Named(c.name)
		if got, err := d.Write(c.message); err == nil {
			t.Errorf("%s writes %q", c.name, got)
		}
	}
}

var hasLine = regexp.MustCompile(`line \d+: |^yaml: |^the file is empty|KiB$`)

// loadAndUse requires that a file is refused clearly, or else can be used on output that is cut anywhere.
func loadAndUse(t *testing.T, source string) {
	d, err := dialect.Load(strings.NewReader(source))
	if err != nil {
		if !hasLine.MatchString(err.Error()) {
			t.Errorf("%v\n%s", err, source)
		}
		return
	}
	output, err := d.Write(chat.Message{Content: "So.", Calls: []chat.Call{{Name: "save_note", Arguments: `{"body": "a", "count": 1}`}}})
	if err != nil {
		return
	}
	for cut := 0; cut < len(output); cut += 3 {
		p := parser.New(d, parser.Options{Tools: proof.Tools})
		p.Feed(output[:cut])
		p.Feed(output[min(len(output), cut+2):])
		p.Finish(false)
	}
	if _, err := grammar.Build(t.Context(), (*spec.Handle)(d).Dialect(), grammar.Vocabulary{}, grammar.Rest{Want: grammar.Call, Tools: proof.Tools}); err != nil {
		t.Errorf("%v\n%s", err, source)
	}
}

func TestAnyLineMayBeMissing(t *testing.T) {
	for _, d := range builtIn(t) {
		lines := strings.SplitAfter(d.Source(), "\n")
		for i := range lines {
			loadAndUse(t, strings.Join(slices.Delete(slices.Clone(lines), i, i+1), ""))
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, d := range builtIn(f) {
		f.Add(d.Source())
	}
	f.Fuzz(loadAndUse)
}
