package prompt_test

import (
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/parse"
)

func TestASpeakersNameIsShownWhereTheFormatHasAPlace(t *testing.T) {
	req := &chat.Request{Messages: []chat.Message{
		named("host", system("@1")), named("example", system("@2")), named("Ann Lee", user("@3")), named("planner", assistant("@4")), user("@5"),
	}}
	renderers := everyRenderer(t)
	for format, wants := range map[string][]string{
		"harmony": {
			"<|start|>developer:host<|message|># Instructions\n\n@1<|end|><|start|>developer:example<|message|># Instructions\n\n@2",
			"<|start|>user:Ann_Lee<|message|>@3", "<|start|>assistant:planner<|channel|>final<|message|>@4", "<|start|>user<|message|>@5",
		},
		"inkling": {
			"<|message_system|>host<|content_text|>@1", "<|message_system|>example<|content_text|>@2",
			"<|message_user|>Ann Lee<|content_text|>@3", "<|message_model|><|content_text|>@4", "<|message_user|><|content_text|>@5",
		},
		"kimi_k2_5": {"host<|im_middle|>@1", "example<|im_middle|>@2", "Ann Lee<|im_middle|>@3", "<|im_assistant|>planner<|im_middle|>"},
		"qwen3":     {"system\n@1\n\n@2<|im_end|>", "user\n@3"},
	} {
		got := rendered(t, renderers[format], req)
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("%s: %q lacks %q", format, got, want)
			}
		}
	}
}

func TestAModelMayCopyItsNameFromTheHistory(t *testing.T) {
	const output = ":planner<|channel|>analysis<|message|>Hm<|end|>" +
		"<|start|>assistant:planner to=functions.ping<|channel|>commentary <|constrain|>json<|message|>{}"
	got := parse.Parse(parse.Options{Dialect: release{family: "harmony"}.dialect(t), Tools: pingTool}, []byte(output), false, 0)
	if got.Reasoning != "Hm" || got.Content != "" || len(got.Calls) != 1 || got.Calls[0].Name != "ping" {
		t.Errorf("got %+v", got)
	}
}
