package parser_test

import (
	"os/exec"
	"reflect"
	"regexp"
	"testing"

	"gasket/chat"
	"gasket/dialect"
	"gasket/parser"
)

func TestItLinksNeitherHTTPNorJinja(t *testing.T) {
	linked, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !regexp.MustCompile(`(?m)^gasket/internal/format/mend$`).Match(linked) {
		t.Fatalf("%v: %s", err, linked)
	}
	if found := regexp.MustCompile(`(?m)^net(/http)?$|.*/(jinja|prompt|bpe)$`).FindAll(linked, -1); found != nil {
		t.Errorf("it links %s", found)
	}
}

func TestControlTokensCountOnlyAsTokens(t *testing.T) {
	d, err := dialect.Named("hermes")
	if err != nil {
		t.Fatal(err)
	}
	p := parser.New(d, parser.Options{Start: chat.InReasoning, IsControl: func(text string) bool { return text == "</think>" }})
	p.Feed("It ends with </think> usually.")
	p.FeedControl("</think>")
	if p.Feed("Done."); p.Result().Finish != "" {
		t.Error("it is finished early")
	}
	p.FeedControl("<|im_end|>")
	late := append(p.Feed("More."), p.Finish(true)...)
	want := parser.Result{Reasoning: "It ends with </think> usually.", Content: "Done.", Finish: chat.FinishStop}
	if got := p.Result(); !reflect.DeepEqual(got, want) || late != nil {
		t.Errorf("got %+v, and then %v", got, late)
	}
}

func TestOptionsFollowTheRequest(t *testing.T) {
	d, err := dialect.Named("hermes")
	if err != nil {
		t.Fatal(err)
	}
	req := &chat.Request{
		Messages:   []chat.Message{{Role: chat.Assistant, Calls: []chat.Call{{Name: "f"}}}, {Role: chat.Assistant, Content: "<think>\n```\n"}},
		Ending:     chat.ContinueMessage,
		ToolChoice: chat.ToolChoice{Mode: chat.ChoiceNone},
	}
	if got := parser.OptionsFor(d, req, chat.InAnswer); !got.NoCalls || got.Start != chat.InReasoning || got.EarlierCalls != 1 || got.OpenCode == "" {
		t.Errorf("got %+v", got)
	}
}
