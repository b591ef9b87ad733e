package turn

import (
	"cmp"
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"

	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
	"gasket/internal/gateway/engine"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/parsertest"
	"gasket/internal/testing/testenv"
)

var allTexts = flag.Bool("all-texts", false, "feed every installed text to the parser, and not a sample")

// passage is whole lines of a file that nobody here wrote.
type passage struct{ path, text string }

var (
	textKinds = []string{".go", ".py", ".h", ".ts", ".tsx", ".xml", ".md", ".mdx"}
	lookalike = regexp.MustCompile(`(?i)<[/|]?\w*(think|tool|call|param|func|invoke|arg|channel|message)`)
)

// textFiles returns the installed files of each kind.
func textFiles(t *testing.T) map[string][]string {
	goRoot, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	files := map[string][]string{}
	for _, root := range []string{testenv.Path(t, "texts"), testenv.Path(t, "python"), testenv.Path(t, "xgrammar"), strings.TrimSpace(string(goRoot)) + "/src/"} {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if kind := filepath.Ext(path); err == nil && entry.Type().IsRegular() && slices.Contains(textKinds, kind) {
				files[kind] = append(files[kind], path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func passagesOf(t *testing.T, path string, size int) (passages []passage) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for text := string(data); text != ""; {
		end := min(len(text), size)
		end = cmp.Or(strings.LastIndexByte(text[:end], '\n')+1, end)
		if utf8.ValidString(text[:end]) && strings.TrimSpace(text[:end]) != "" {
			passages = append(passages, passage{path, text[:end]})
		}
		text = text[end:]
	}
	return passages
}

// samplePassages returns, of each kind of file, one passage and up to three that hold something like a marker.
func samplePassages(t *testing.T, files map[string][]string) (sample []passage) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, kind := range textKinds {
		paths, first := files[kind], len(sample)
		if len(paths) == 0 {
			t.Fatalf("no %s file is installed", kind)
		}
		for _, i := range random.Perm(len(paths))[:min(len(paths), 200)] {
			passages := passagesOf(t, paths[i], 1500)
			at := slices.IndexFunc(passages, func(p passage) bool { return len(sample) == first || lookalike.MatchString(p.text) })
			if at >= 0 && len(sample)-first < 4 {
				sample = append(sample, passages[at])
			}
		}
	}
	return sample
}

// eachUse calls check with a message that has the text in every place, fenced and bare, with and without tools.
func eachUse(d *spec.Dialect, text string, check func(m chat.Message, tools []chat.Tool)) {
	if slices.ContainsFunc(d.Markers, func(m spec.Marker) bool { return strings.Contains(text, d.TokenOf(m.Text)) }) {
		return
	}
	value, _ := jsontext.AppendQuote(nil, text)
	for _, prose := range []string{text, "Here it is:\n````\n" + text + "\n````"} {
		m := chat.Message{Reasoning: prose, Content: prose}
		if d.Reasoning.Open == "" {
			m.Reasoning = ""
		}
		check(m, nil)
		if d.Calls.Bare { // Such a call is the whole answer.
			check(m, noteRequest.Tools)
			m.Content = ""
		}
		m.Calls = []chat.Call{{Name: "save_note", Arguments: `{"path":` + string(value) + `}`}}
		check(m, noteRequest.Tools)
	}
}

func isSame(got parse.Result, want chat.Message) bool {
	return got.Reasoning == want.Reasoning && got.Content == want.Content &&
		slices.EqualFunc(got.Calls, want.Calls, func(a, b chat.Call) bool {
			return a.Name == b.Name && parsertest.Compact(a.Arguments) == parsertest.Compact(b.Arguments)
		})
}

// checkWithoutIDs reads the passage as chat mode does, and as an old reply.
func checkWithoutIDs(t *testing.T, d *spec.Dialect, p passage) {
	eachUse(d, p.text, func(m chat.Message, tools []chat.Tool) {
		got := parse.Parse(parse.Options{Dialect: d, Tools: tools}, []byte(d.Write(m)), false, 61)
		if !isSame(got, m) || len(got.Repairs) > 0 {
			t.Errorf("%s, with %d tools, is changed by the parser: %v", p.path, len(tools), got.Repairs)
		}
		if parse.NewCleaner(d, &chat.Request{Tools: tools}).Clean(&m) {
			t.Errorf("%s, with %d tools, is changed as an old reply", p.path, len(tools))
		}
	})
}

// checkTurns has the model write the passage after a history that holds it.
func (r *rig) checkTurns(t *testing.T, p passage) {
	d := r.model.Dialect
	eachUse(d, p.text, func(m chat.Message, tools []chat.Tool) {
		request := chat.Request{Choices: 1, Tools: tools, Messages: []chat.Message{
			{Role: chat.User, Content: "Show it."}, {Role: chat.Assistant, Content: m.Content}, {Role: chat.User, Content: "Again."},
		}}
		prompt, err := r.model.Prompt(&request)
		if err != nil || !strings.Contains(prompt.Text.String, strings.TrimSpace(m.Content)) {
			t.Fatalf("%s is not whole in the prompt: %v", p.path, err)
		}
		if prompt.Start != chat.InReasoning && !prompt.MayReason {
			m.Reasoning = ""
		}
		output := d.Write(m)
		if prompt.Start == chat.InReasoning {
			output = strings.TrimPrefix(output, d.Reasoning.Enter)
		}
		got := r.fold(t, request, func(enginetest.Request) enginetest.Output { return enginetest.Output{Text: output, PerChunk: 512} })
		if faults := r.report.Faults(); !isSame(got.Result, m) || len(faults) > 0 || len(r.report.Legs) != 1 {
			t.Errorf("%s, with %d tools, is changed by the turn, or takes %d legs: %v", p.path, len(tools), len(r.report.Legs), faults)
		}
	})
}

func TestRealTextArrivesUnchanged(t *testing.T) {
	files := textFiles(t)
	sample := samplePassages(t, files)
	var rest []passage
	for _, kind := range textKinds {
		for i := 0; *allTexts && i < len(files[kind]); i++ {
			for _, p := range passagesOf(t, files[kind][i], 8<<10) {
				if lookalike.MatchString(p.text) {
					sample = append(sample, p)
				} else {
					rest = append(rest, p)
				}
			}
		}
	}
	t.Logf("%d passages go through turns, and %d more through the parser alone", len(sample), len(rest))
	for _, d := range spec.All() {
		if !d.HasCalls() {
			continue
		}
		t.Run(d.Name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, d.Name, engine.LlamaCpp)
			for _, p := range sample {
				r.checkTurns(t, p)
			}
			for _, p := range slices.Concat(sample, rest) {
				checkWithoutIDs(t, d, p)
			}
		})
	}
}
