package prompt_test

import (
	"errors"
	"fmt"
	"testing"

	"gasket/chat"
	"gasket/internal/format/prompt"
)

func withArgument(name, value string) *chat.Request {
	return &chat.Request{Messages: []chat.Message{user("Hi")}, TemplateArgs: fmt.Appendf(nil, "{%q: %s}", name, value)}
}

func TestASwitchIsOnOrOffOrRefused(t *testing.T) {
	for format, renderer := range everyRenderer(t) {
		for _, name := range []string{"enable_thinking", "thinking"} {
			for spelling, meaning := range map[string]string{`"false"`: "false", `"False"`: "false", "0": "false", `"true"`: "true", "1": "true"} {
				if got, want := rendered(t, renderer, withArgument(name, spelling)), rendered(t, renderer, withArgument(name, meaning)); got != want {
					t.Errorf("%s, %s is %s:\n got %q\nwant %q", format, name, spelling, got, want)
				}
			}
			_, err := renderer.Render(withArgument(name, `"off"`))
			if e, ok := errors.AsType[*chat.Error](err); !ok || e.Message != "`chat_template_kwargs."+name+"` must be true or false." {
				t.Errorf("%s, %s is off: %v", format, name, err)
			}
		}
	}
}

func TestATemplateWithModesGetsItsWord(t *testing.T) {
	renderer := loadTemplate(t, "plain", prompt.Files{Template: "{{ 'Adapt. ' if thinking == 'adaptive' }}{{ messages[0].content }}"})
	if got := rendered(t, renderer, withArgument("thinking", `"adaptive"`)); got != "Adapt. Hi" {
		t.Errorf("got %q", got)
	}
}
