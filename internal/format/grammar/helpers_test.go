package grammar

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
	"gasket/internal/testing/grammartest"
	"gasket/internal/testing/parsertest"
	"gasket/internal/testing/testenv"
)

func tool(name, parameters string) chat.Tool {
	return chat.Tool{Name: name, Parameters: []byte(parameters)}
}

var (
	note = tool("note", `{"type":"object","required":["text"],"properties":{"text":{"type":"string"},"days":{"type":"integer"}}}`)
	ping = tool("ping", `{"type":"object","properties":{}}`)
	plan = tool("plan.route", `{"type":"object","required":["sign","stops"],"additionalProperties":false,"properties":{
		"sign":{"enum":["<",">=","é\"\n"]},
		"stops":{"type":"array","minItems":1,"maxItems":3,"items":{"$ref":"#/$defs/stop"}},
		"code":{"type":"string","pattern":"^[A-Z]{2}-\\d+$"},
		"title":{"type":"string","minLength":1},
		"km":{"anyOf":[{"type":"number","minimum":-3,"maximum":250},{"type":"null"}]},
		"tags":{"type":"object","additionalProperties":{"type":"boolean"}}},
		"$defs":{"stop":{"type":"object","required":["at"],"properties":{
			"at":{"type":"string"},"next":{"$ref":"#/$defs/stop"},"mode":{"const":{"by":["foot",2]}}}}}}`)
	tools = []chat.Tool{note, ping, plan}
)

// model is a dialect with a vocabulary.
type model struct {
	*spec.Dialect
	vocabulary Vocabulary
}

// madeUp gives a dialect a vocabulary whose control tokens are its sigil or its own markers.
func madeUp(d *spec.Dialect) model {
	m := model{d, Vocabulary{Control: map[string]int32{}}}
	add := func(text string) {
		if _, ok := m.vocabulary.Control[text]; !ok {
			m.vocabulary.Control[text] = int32(len(m.vocabulary.Control))
		}
	}
	for _, marker := range d.OwnMarkers() {
		if !marker.Inner {
			add(d.TokenOf(marker.Text))
		}
	}
	for _, text := range d.StopTokens {
		add(text)
		m.vocabulary.Stop = append(m.vocabulary.Stop, m.vocabulary.Control[text])
	}
	return m
}

// installed gives a dialect the added tokens of an installed tokenizer, whose path it returns too.
func installed(t *testing.T, d *spec.Dialect, folder string) (model, string) {
	t.Helper()
	path := testenv.Path(t, "tokenizers/"+folder+"/tokenizer.json")
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	// Decoding the whole file would take seconds under the race detector.
	_, data, _ = bytes.Cut(data, []byte(`"added_tokens":`))
	var added []struct {
		ID      int32  `json:"id"`
		Content string `json:"content"`
	}
	if err := json.UnmarshalDecode(jsontext.NewDecoder(bytes.NewReader(data)), &added); err != nil {
		t.Fatal(err)
	}
	m := model{d, Vocabulary{Control: map[string]int32{}}}
	for _, token := range added {
		if m.vocabulary.Control[token.Content] = token.ID; slices.Contains(d.StopTokens, token.Content) {
			m.vocabulary.Stop = append(m.vocabulary.Stop, token.ID)
		}
	}
	return m, path
}

func named(t *testing.T, name string) model {
	t.Helper()
	d, err := spec.Named(name)
	if err != nil {
		t.Fatal(err)
	}
	return madeUp(d)
}

func eachDialect(t *testing.T, test func(*testing.T, model)) {
	forDialects(t, append(spec.All(), parsertest.Shapes()...), test)
}

func forDialects(t *testing.T, dialects []*spec.Dialect, test func(*testing.T, model)) {
	for _, d := range dialects {
		// No grammar can tell prose from calls that begin as prose may.
		if d.HasCalls() && !d.Calls.Bare && strings.IndexFunc(strings.TrimSpace(d.Calls.Opener()), unicode.IsLetter) != 0 {
			t.Run(d.Name, func(t *testing.T) { test(t, madeUp(d)) })
		}
	}
}

func (m model) build(t *testing.T, rest Rest) Grammar {
	t.Helper()
	g, err := Build(t.Context(), m.Dialect, m.vocabulary, rest)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func (m model) compile(t *testing.T, source string) grammartest.Matcher {
	t.Helper()
	matcher, err := grammartest.Compile(source, m.vocabulary)
	if err != nil {
		t.Fatalf("%v in\n%s", err, source)
	}
	return matcher
}

// split finds the control tokens in text.
func (m model) split(text string) []grammartest.Piece {
	var pieces []grammartest.Piece
	for text != "" {
		at, token := len(text), ""
		for _, control := range slices.Sorted(maps.Keys(m.vocabulary.Control)) {
			if i := strings.Index(text, control); 0 <= i && i <= at {
				at, token = i, control
			}
		}
		if at > 0 {
			pieces = append(pieces, grammartest.Piece{ID: -1, Text: text[:at]})
		}
		if token != "" {
			pieces = append(pieces, grammartest.Piece{ID: m.vocabulary.Control[token], Text: token})
		}
		text = text[at+len(token):]
	}
	return pieces
}

// follow returns where the pieces lead, and whether all are allowed.
func follow(at grammartest.Matcher, pieces []grammartest.Piece) (_ grammartest.Matcher, ok bool) {
	for _, piece := range pieces {
		if at, ok = at.Accept(piece.ID, []byte(piece.Text)); !ok {
			return at, false
		}
	}
	return at, true
}

// trial is a grammar with outputs that it must allow and refuse.
type trial struct {
	rest             Rest
	allowed, refused []string
}

func (m model) try(t *testing.T, trial trial) {
	t.Helper()
	g := m.build(t, trial.rest)
	for spelling, source := range map[string]string{"GBNF": g.GBNF, "EBNF": g.EBNF} {
		start := m.compile(t, source)
		for i, text := range slices.Concat(trial.allowed, trial.refused) {
			if end, ok := follow(start, m.split(text)); (ok && end.Done()) != (i < len(trial.allowed)) {
				t.Errorf("the %s is wrong to say %v of %q", spelling, ok && end.Done(), text)
			}
		}
	}
}

// parse knows the ids unless isControl is nil.
func (m model) parse(pieces []grammartest.Piece, tools []chat.Tool, cut bool, isControl func(string) bool) parse.Result {
	p := parse.New(parse.Options{Dialect: m.Dialect, Tools: tools, Strictness: parse.Never, IsControl: isControl})
	for _, piece := range pieces {
		p.Feed([]byte(piece.Text), piece.ID >= 0)
	}
	p.Finish(cut)
	var folder parse.Folder
	folder.Add(p.Events())
	return folder.Result(p.FinishReason())
}

func (m model) isControl(text string) bool {
	_, ok := m.vocabulary.Control[text]
	return ok
}

// write spells whole calls, with their block. Each is a name and then its arguments as JSON.
func (m model) write(calls ...string) string {
	var written []chat.Call
	for i := 0; i < len(calls); i += 2 {
		written = append(written, chat.Call{Name: calls[i], Arguments: calls[i+1]})
	}
	return m.WriteCalls(written...) + m.End
}

// answer frames prose.
func (m model) answer(prose string) string {
	opener, closer := frame(m.Dialect)
	return opener + m.Answer.Open + prose + m.Answer.Close + closer + m.End
}
