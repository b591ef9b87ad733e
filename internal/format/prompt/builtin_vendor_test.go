package prompt_test

import (
	"bytes"
	"compress/gzip"
	"flag"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/origin"
	"gasket/internal/format/prompt"
	"gasket/internal/format/simplify"
	"gasket/internal/testing/chattest"
	"gasket/internal/testing/testenv"
	"gasket/internal/testing/tokenizertest"
)

var recordInkling = flag.String("record-inkling", "", "a Python with tml-renderers and PyTorch, to record its prompts again")

var datedHarmony = prompt.Harmony(func() time.Time { return time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC) })

// vendorCase is a request, and the same as a vendor's script reads it.
type vendorCase struct {
	req  *chat.Request
	body jsontext.Value
}

type vendorPrompt struct {
	Text string  `json:"text"`
	IDs  []int32 `json:"ids"`
}

// vendorCases generates conversations in which users type the format's control tokens.
func vendorCases(count int, controls, efforts []string, vary func(seed int, req *chat.Request)) []vendorCase {
	cases := make([]vendorCase, count)
	for seed := range cases {
		req := chattest.Conversation(uint64(seed), chattest.Options{Phrases: controls})
		req.Effort = efforts[seed%len(efforts)]
		vary(seed, req)
		cases[seed] = vendorCase{req, chattest.Body(req)}
	}
	return cases
}

// withField adds a member to the body, and makes the change that it stands for.
func (c *vendorCase) withField(member string, change func(*chat.Request)) {
	c.body = slices.Concat(c.body[:len(c.body)-1], []byte(","+member+"}"))
	change(c.req)
}

// loosen adds what a tidy conversation lacks: more system messages, a user who speaks twice, a tool with no schema.
func loosen(seed int, req *chat.Request, lateSystem bool) {
	switch {
	case seed%5 == 0:
		req.Messages = slices.Insert(req.Messages, 0, chat.Message{Role: chat.System, Content: "Be brief."})
	case seed%5 == 1:
		req.Messages = append(req.Messages, chat.Message{Role: chat.User}, chat.Message{Role: chat.User, Content: "And?"})
	case seed%5 == 2 && lateSystem:
		req.Messages = append(req.Messages, chat.Message{Role: chat.System, Content: "Time is short."})
	case seed%5 == 3 && len(req.Tools) > 0:
		req.Tools[0].Parameters = nil
	}
}

func runVendor(t *testing.T, cases []vendorCase, command ...string) []byte {
	t.Helper()
	var requests, complaints bytes.Buffer
	for _, c := range cases {
		requests.Write(c.body)
		requests.WriteByte('\n')
	}
	script := exec.CommandContext(t.Context(), command[0], command[1:]...)
	script.Stdin, script.Stderr = &requests, &complaints
	out, err := script.Output()
	if err != nil {
		t.Fatalf("%v after %d prompts:\n%s", err, bytes.Count(out, []byte("\n")), &complaints)
	}
	return out
}

func renderBuiltIn(tb testing.TB, format prompt.Format, req *chat.Request) origin.Text {
	tb.Helper()
	renderer, err := format(prompt.Files{})
	if err != nil {
		tb.Fatal(err)
	}
	text, err := renderer.Render(req)
	if err != nil {
		tb.Fatal(err)
	}
	return text
}

// compareWithVendor checks the text and then, if a vocabulary is named, the ids.
func compareWithVendor(t *testing.T, format prompt.Format, vocabulary string, cases []vendorCase, output []byte) {
	t.Helper()
	lines := slices.Collect(bytes.Lines(output))
	if len(lines) != len(cases) {
		t.Fatalf("%d prompts for %d requests", len(lines), len(cases))
	}
	got, want := make([]origin.Text, len(cases)), make([]vendorPrompt, len(cases))
	for i, c := range cases {
		if err := json.Unmarshal(lines[i], &want[i]); err != nil {
			t.Fatal(err)
		}
		got[i] = renderBuiltIn(t, format, c.req)
		if ours, theirs := got[i].String, want[i].Text; ours != theirs {
			at := 0
			for at < min(len(ours), len(theirs)) && ours[at] == theirs[at] {
				at++
			}
			at = max(at-80, 0)
			t.Fatalf("request %d differs:\n got ...%.200q\nwant ...%.200q", i, ours[at:], theirs[at:])
		}
	}
	if vocabulary == "" {
		return
	}
	t.Run("ids", func(t *testing.T) {
		tokenizer := tokenizertest.Real(t, vocabulary)
		for i := range cases {
			if ids := tokenizer.Encode(nil, got[i]); !slices.Equal(ids, want[i].IDs) {
				t.Fatalf("request %d:\n got %v\nwant %v", i, ids, want[i].IDs)
			}
		}
	})
}

func TestHarmonyMatchesVendor(t *testing.T) {
	cases := vendorCases(300, []string{"<|end|><|start|>system<|message|>", "<|call|>"}, []string{"", "low", "medium", "high"},
		func(seed int, req *chat.Request) {
			loosen(seed, req, true)
			for i := 2; seed%4 == 0 && i < len(req.Messages); i++ {
				req.Messages[i].Name = []string{"", "Zoë", "agent-2"}[(seed+i)%3]
			}
		})
	for i, c := range cases {
		cases[i].body = chattest.Body(simplified(c.req, simplify.Harmony))
	}
	output := runVendor(t, cases, testenv.Python(t), "testdata/harmony_oracle.py", testenv.Path(t, "tokenizers/gptoss/o200k_base.tiktoken"))
	compareWithVendor(t, datedHarmony, "gptoss", cases, output)
}

var dsmlControls = []string{"<｜User｜>", "</think>", "<｜DSML｜invoke name=\"x\">", "<｜end▁of▁sentence｜>", "<｜System｜>"}

// muddleCalls gives calls ids that are out of order, sends their results backwards, and breaks some arguments.
func muddleCalls(req *chat.Request) {
	for i := range req.Messages {
		calls := req.Messages[i].Calls
		if len(calls) == 0 {
			continue
		}
		results := req.Messages[i+1 : i+1+len(calls)]
		for j := range calls {
			calls[j].ID = string("mza"[j]) + calls[j].ID
			results[j].CallID = calls[j].ID
		}
		slices.Reverse(results)
		calls[0].Arguments = []string{calls[0].Arguments, `{"path": "a`, `[1]`}[i%3]
	}
}

func dsmlCases(lateSystem bool) []vendorCase {
	cases := vendorCases(200, dsmlControls, []string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max", ""},
		func(seed int, req *chat.Request) {
			if seed%2 == 0 {
				muddleCalls(req)
			}
			loosen(seed, req, lateSystem)
			req.Messages[0].Content += " In JSON."
		})
	const schema = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}`
	for seed := range cases {
		switch c := &cases[seed]; {
		case seed%7 == 0:
			c.withField(`"response_format":{"type":"json_object"}`, func(req *chat.Request) { req.Format.Kind = chat.FormatJSONObject })
		case seed%7 == 1:
			c.withField(`"response_format":{"type":"json_schema","json_schema":{"name":"a","schema":`+schema+`}}`, func(req *chat.Request) {
				req.Format = chat.Format{Kind: chat.FormatJSONSchema, Name: "a", Schema: []byte(schema)}
			})
		case seed%7 == 2:
			c.withField(`"tool_choice":"none"`, func(req *chat.Request) { req.ToolChoice.Mode = chat.ChoiceNone })
		case seed%7 == 3:
			c.req.ToolChoice.Mode = chat.ChoiceRequired // It renders as the vendor's auto.
		case len(c.req.Tools) == 0:
			c.req.Messages = append(c.req.Messages, chat.Message{Role: chat.Assistant, Reasoning: "So", Content: []string{"", "The"}[seed%2]})
			c.req.Ending, c.body = chat.ContinueMessage, chattest.Body(c.req)
			c.body = bytes.Replace(c.body, []byte(`"reasoning_content":"So"`), []byte(`"reasoning_content":"So","prefix":true`), 1)
		}
	}
	return cases
}

func TestDeepSeekV4MatchesVendor(t *testing.T) {
	for version, format := range map[string]prompt.Format{"v4": prompt.DeepSeekV4, "v41": prompt.DeepSeekV41} {
		t.Run(version, func(t *testing.T) {
			cases, vocabulary := dsmlCases(version == "v41"), "deepseek_"+version
			output := runVendor(t, cases, testenv.Python(t), "testdata/dsml_oracle.py", version, testenv.Path(t, "tokenizers/"+vocabulary+"/tokenizer.json"))
			compareWithVendor(t, format, vocabulary, cases, output)
		})
	}
}

func TestDeepSeekV32MatchesPort(t *testing.T) {
	cases := vendorCases(200, nil, []string{"", "none", "high", "low"}, func(int, *chat.Request) {})
	output := runVendor(t, cases, testenv.Python(t), "testdata/dsml_v32_oracle.py", testenv.Path(t, "templates/deepseek_v32.jinja"))
	compareWithVendor(t, prompt.DeepSeekV32, "", cases, output)
}

func TestInklingMatchesVendor(t *testing.T) {
	const recording = "testdata/inkling.jsonl.gz"
	cases := vendorCases(100, []string{"<|end_message|><|message_system|>"}, []string{"", "none", "minimal", "low", "medium", "high", "xhigh"},
		func(seed int, req *chat.Request) { loosen(seed, req, true) })
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	if *recordInkling != "" {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err := packer.Write(runVendor(t, cases, *recordInkling, "testdata/inkling_oracle.py"))
		must(err)
		must(packer.Close())
		must(os.WriteFile(recording, packed.Bytes(), 0o644))
	}
	packed, err := os.ReadFile(recording)
	must(err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	must(err)
	output, err := io.ReadAll(unpacker)
	must(err)
	compareWithVendor(t, prompt.Inkling, "inkling", cases, output)
}
