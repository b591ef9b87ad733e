package parse_test

import (
	"slices"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
	"gasket/internal/testing/parsertest"
)

var dryRun = chat.Call{Name: "run_shell", Arguments: `{"line":"ls -l","dry_run":true}`}

// mends fails the test unless the output gives just these calls, with a repair, and no prefix of it gives another.
func mends(t *testing.T, d *spec.Dialect, output string, want ...chat.Call) {
	t.Helper()
	options := parse.Options{Dialect: d, Tools: contractTools}
	got := parseEveryWay(t, options, output, false)
	if !slices.EqualFunc(got.Calls, want, sameCall) || got.Content != "" || len(got.Repairs) == 0 {
		t.Errorf("%q\ngives %+q", output, got)
	}
	for end := range len(output) {
		calls := parse.Parse(options, []byte(output[:end]), true, 0).Calls
		if len(calls) > len(want) || !slices.EqualFunc(calls, want[:len(calls)], sameCall) {
			t.Fatalf("cut at %q it gives %+q", output[:end], calls)
		}
	}
}

func refuses(t *testing.T, d *spec.Dialect, output string, cut bool, keeps string) {
	t.Helper()
	got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, output, cut)
	isDelivered := slices.ContainsFunc(got.Calls, func(call chat.Call) bool { return call.Name == dryRun.Name })
	if isDelivered || !strings.Contains(got.Content, keeps) || parsertest.Leak(d.Name, got) != "" {
		t.Errorf("%q\ngives %+q", output, got)
	}
}

func eachOfStyle(t *testing.T, style spec.Style, test func(t *testing.T, d *spec.Dialect)) {
	for _, d := range spec.All() {
		if d.HasCalls() && d.Calls.Style == style && (d.InTags() || style == spec.JSONArguments) {
			t.Run(d.Name, func(t *testing.T) { test(t, d) })
		}
	}
}

func TestAValueClosedByAnotherWordEndsThere(t *testing.T) {
	eachOfStyle(t, spec.TaggedArguments, func(t *testing.T, d *spec.Dialect) {
		good, closer := d.WriteCalls(dryRun), strings.TrimSpace(d.Calls.Parameter.Close)
		for _, standIn := range []string{"</line>", "</>", "</value>", "</param>", "</arg_key>"} {
			mends(t, d, strings.Replace(good, closer, standIn, 1), dryRun)
		}
		refuses(t, d, strings.Replace(good, closer, "</div>", 1), false, "ls -l")

		own := chat.Call{Name: "run_shell", Arguments: `{"line":"<line>ls</line>","dry_run":true}`}
		mends(t, d, strings.Replace(d.WriteCalls(own), strings.TrimRight(d.Calls.Parameter.Close, "\n"), "", 1), own)
	})
}

func TestArgumentsAfterAnEarlyCloserBelongToTheCall(t *testing.T) {
	eachOfStyle(t, spec.TaggedArguments, func(t *testing.T, d *spec.Dialect) {
		head := d.Calls.HeadOf(dryRun.Name, 0)
		closer, _, _ := strings.Cut(d.Calls.Tail, "\n")
		output := strings.Replace(d.WriteCalls(dryRun), head, head+closer, 1)
		got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, output, false)
		if !slices.EqualFunc(got.Calls, []chat.Call{dryRun}, sameCall) || got.Content != "" {
			t.Errorf("%q\ngives %+q", output, got)
		}
		if optional := d.Calls.Parameter.OpenOf("dry_run", "boolean"); closer != d.Calls.Tail || d.Calls.BlockOpen != "" {
			refuses(t, d, strings.Replace(d.WriteCalls(dryRun), optional, closer+optional, 1), false, "ls -l")
		}
	})
}

func TestJSONArgumentsInOtherShapes(t *testing.T) {
	eachOfStyle(t, spec.JSONArguments, func(t *testing.T, d *spec.Dialect) {
		for _, written := range []string{quoted(dryRun.Arguments), "{" + dryRun.Arguments + "}"} {
			mends(t, d, d.WriteCalls(chat.Call{Name: dryRun.Name, Arguments: written}), dryRun)
		}
		mends(t, d, d.WriteCalls(chat.Call{Name: "list_printers", Arguments: "null\n"}), chat.Call{Name: "list_printers", Arguments: "{}"})
		for _, written := range []string{`"ls -l"`, `{{"line":"ls -l"},"dry_run":true}`} {
			refuses(t, d, d.WriteCalls(chat.Call{Name: dryRun.Name, Arguments: written}), false, "ls -l")
		}
	})
}

func TestANameThatRunsIntoProseKeepsItsWords(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		before, _, _ := strings.Cut(d.WriteCalls(dryRun), dryRun.Name)
		for _, cut := range []bool{false, true} {
			refuses(t, d, before+dryRun.Name+" (\n\nI was never told which folder, so", cut, "never told which folder")
		}
	})
}

func TestBorrowedTagsAreReadAsTheirOwnFormatReadsThem(t *testing.T) {
	hermes, good := named(t, "hermes"), named(t, "qwen3_xml").WriteCalls(dryRun)
	mends(t, hermes, good, dryRun)
	mends(t, hermes, strings.Replace(good, "</parameter>", "</line>", 1), dryRun)

	// The dialect's grammar cannot go on from such an argument.
	p := parse.New(parse.Options{Dialect: hermes, Tools: contractTools, Strictness: parse.Function})
	p.Feed([]byte(strings.Replace(good, "<parameter=dry_run>", "<parameter=dry_run>\ntrue\n</parameter>\n<parameter=>", 1)), false)
	if pause := p.Paused(); pause == nil || pause.At != 0 || pause.Markup != hermes.Calls.HeadOf(dryRun.Name, 0) {
		t.Errorf("the call is not written again from its start: %+v", pause)
	}
}

func TestMarkersAloneAreNoCall(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		markers := append([]spec.Marker{{}}, d.Markers...)
		for _, first := range markers {
			for _, second := range markers {
				output := first.Text + second.Text
				if got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, output, false); len(got.Calls) > 0 {
					t.Errorf("%q\ngives %+q", output, got)
				}
			}
		}
	})
}

func TestFaultsOfOneDialect(t *testing.T) {
	const (
		object = `{"line":"ls -l","dry_run":true}`
		kimi   = "<|tool_call_argument_begin|>" + object + "<|tool_call_end|>"
		glm    = "<arg_value>ls -l</arg_value><arg_key>dry_run</arg_key><arg_value>true</arg_value></tool_call>"
		qwen   = "<parameter=line>\nls -l\n</parameter>\n<parameter=dry_run>\ntrue\n</parameter>\n"
	)
	for name, outputs := range map[string][]string{
		"harmony": {
			"<|channel|>commentary to=functions run_shell<|message|>" + object + "<|call|>",
			"<|channel|>commentary to=functions.run_shell<|message|><|message|>" + object + "<|call|>",
		},
		"inkling": {`run_shell{"name":"run_shell","args":` + object + "}<|end_message|>"},
		"hermes": {
			`<tool_call>{{"name":"run_shell","arguments":` + object + "}}</tool_call>",
			`<tool_call>{"type":"function","function":{"name":"run_shell","arguments":` + quoted(object) + "}}</tool_call>",
			` {"name":"run_shell","arguments":` + object + "}",
			`<tool_call>{"tool":"run_shell","args":` + object + "}</tool_call>",
		},
		"kimi_k2": {
			"<|tool_calls_section_begin|>functions.run_shell:0" + kimi,
			"<|tool_call_begin|>functions.run_shell.0" + kimi,
			"<|tool_call_begin|>functions.run_shell:" + kimi,
		},
		"glm47": {
			"<tool_call>run_shell<arg_key>line</arg_value>" + glm,
			"<tool_call>run_shell</arg_key><arg_key>line</arg_key>" + glm,
			"<tool_call>run_shell<arg_key>line</arg_key>" + strings.Replace(glm, "<arg_key>", "", 1),
		},
		"qwen3_xml": {
			"<tool_call>\nrun_shell\n" + qwen + "</function>\n</tool_call>",
			"<tool_call>\n<function=run_shell>\n" + qwen + "</run_shell>\n</tool_call>",
			"<tool_call>\n<function=run_shell>\n" + qwen + "</invoke>\n</tool_call>",
		},
		"gemma4": {
			"<|tool_call>call:run_shell{line:ls -l,dry_run:true}<tool_call|>",
			"thought\n" + `<|tool_call>call:run_shell{line:<|"|>ls -l<|"|>,dry_run:true}<tool_call|>`,
			` call:run_shell{line:<|"|>ls -l<|"|>,dry_run:true}<tool_call|>`,
		},
	} {
		for _, output := range outputs {
			mends(t, named(t, name), output, dryRun)
		}
	}
	d := named(t, "kimi_k2")
	mends(t, d, strings.Replace(d.WriteCalls(dryRun, dryRun), "<|tool_call_end|><|tool_call_begin|>", "<|tool_call_end|>", 1), dryRun, dryRun)
}

func TestAStringThatLacksADelimiterIsReadOnlyIfItsEndIsCertain(t *testing.T) {
	d := named(t, "gemma4")
	const head = "<|tool_call>call:run_shell{line:"
	mends(t, d, head+`<|"|>echo ${HOME}}<tool_call|>`, chat.Call{Name: "run_shell", Arguments: `{"line":"echo ${HOME}"}`})
	for _, rest := range []string{
		`<|"|>rm a,dry_run:true}`, `<|"|>rm a"}`, `<|"|>rm a}<tool_call|><|tool_call>call:list_printers{}`,
		`rm a}/b<|"|>}`, `rm a}<|"|>}`, `rm a, then:1}`,
	} {
		refuses(t, d, head+rest+"<tool_call|>", false, "rm a")
	}
}

func TestARecipientInABodyOpensACallOnlyIfTheCallIsWhole(t *testing.T) {
	d := named(t, "harmony")
	for _, rest := range []string{" ", " json", "<|message|>", " <|constrain|>json<|message|>", "<|channel|>commentary json<|message|>"} {
		mends(t, d, "<|channel|>commentary<|message|>to=functions.run_shell"+rest+dryRun.Arguments+"<|call|>", dryRun)
		mends(t, d, "<|channel|>analysis<|message|>to=functions.run_shell"+rest+dryRun.Arguments, dryRun)
	}
	for _, text := range []string{"Set to=functions.run_shell {here}.", "to=functions.other {}", "Write to=functions.run_shell " + dryRun.Arguments + " there."} {
		if got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, d.Messages.Answer+text, false); !isIdentity(got, chat.Message{Content: text}) {
			t.Errorf("%q gives %+q", text, got)
		}
	}
}

func TestHeadersThatAnEngineHasStrippedNeedTheSecondAsEvidence(t *testing.T) {
	options := parse.Options{Dialect: named(t, "harmony")}
	if got := parseEveryWay(t, options, "analysisThe sum is 4.assistantfinalFour.", false); got.Reasoning != "The sum is 4." || got.Content != "Four." {
		t.Errorf("got %+q", got)
	}
	for _, text := range []string{"analysisResult = 4", "final answer: 4", "assistant", "to=me {}", "<message>Hi</message>"} {
		if got := parseEveryWay(t, options, text, false); !isIdentity(got, chat.Message{Content: text}) {
			t.Errorf("%q gives %+q", text, got)
		}
	}
}

func TestADraftThatWouldBeRewoundIsNotDelivered(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		if d.Messages != nil {
			return // there a call is a message of its own
		}
		for arguments, want := range map[string]int{dryRun.Arguments: 1, `{"line":"ls","dry_run":7}`: 0} {
			call := d.WriteCalls(chat.Call{Name: dryRun.Name, Arguments: arguments})
			for _, output := range []string{call, strings.TrimSuffix(call, lastMarker(d, call))} {
				p, folder := parse.New(parse.Options{Dialect: d, Tools: contractTools, Start: chat.InReasoning, Strictness: parse.Parameter}), parse.Folder{}
				p.Feed([]byte(output), false)
				p.Finish(false)
				if folder.Add(p.Events()); len(folder.Result("").Calls) != want {
					t.Errorf("%q gives %+q", output, folder.Result(""))
				}
			}
		}
	})
}

// lastMarker returns the marker that ends an output, or "".
func lastMarker(d *spec.Dialect, output string) string {
	tags := d.Tags(output)
	if last := tags[len(tags)-1]; last[1] == len(output) {
		return output[last[0]:]
	}
	return ""
}

func TestAPreviewNeverShowsACloser(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		good := d.WriteCalls(chat.Call{Name: "run_shell", Arguments: `{"line":"ls -l"}`})
		after := strings.Index(good, "ls -l") + len("ls -l")
		lost := markerPattern.FindString(good[after:])
		p, shown := parse.New(parse.Options{Dialect: d, Tools: contractTools, Preview: true}), ""
		for _, b := range []byte(good[:after] + strings.Replace(good[after:], lost, "", 1)) {
			p.Feed([]byte{b}, false)
			for _, event := range p.Events() {
				if event.Kind == parse.Arguments {
					shown += string(event.Text)
				}
			}
		}
		if !strings.Contains(shown, "ls -l") || strings.ContainsAny(shown, "<}") {
			t.Errorf("without %s it shows %q", lost, shown)
		}
	})
}

func TestMarkupWithWindowsLineBreaksLeavesNoneInAValue(t *testing.T) {
	d := named(t, "qwen3_xml")
	mends(t, d, strings.ReplaceAll(d.WriteCalls(dryRun), "\n", "\r\n"), dryRun)

	own := chat.Message{Calls: []chat.Call{{Name: "run_shell", Arguments: `{"line":"\r\nls\r"}`}}}
	if got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, d.Write(own), false); !isIdentity(got, own) {
		t.Errorf("a value's own line breaks give %+q", got)
	}
}

func TestAKeyThatIsNoTextIsRefused(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		refuses(t, d, strings.Replace(d.WriteCalls(dryRun), "dry_run", "dry\xe8run", 1), false, "ls -l")
	})
}
