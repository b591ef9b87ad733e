package clienttest

import (
	"fmt"
	"regexp"
	"strings"

	"gasket/internal/ops/markup"
)

// Intent is what the scripted model sets out to write.
type Intent struct {
	Reasoning, Content string
	Calls              []markup.Call
	// Copied is set if Content is text that the model was told to copy, markup and all.
	Copied bool
}

var (
	noteOrder  = regexp.MustCompile(`title "([^"]*)" and body "([^"]*)"`)
	receipt    = regexp.MustCompile(`"receipt": ?"([^"]*)"`)
	copyOrder  = regexp.MustCompile(`(?s)^Copy .*?:\n\n(.*)`)
	alarmOrder = regexp.MustCompile(`^Call set_alarm .* hour (\S+?),`)
)

// Think is an obedient reasoning model, given the last message of a conversation.
// To anything that it does not know, it gives 200 words of thought and then runs on.
func Think(message string) Intent {
	intent := Intent{Reasoning: "The user wants a short reply."}
	if match := copyOrder.FindStringSubmatch(message); match != nil {
		intent.Content, intent.Copied = match[1], true
		return intent
	}
	for _, match := range noteOrder.FindAllStringSubmatch(message, -1) {
		intent.Calls = append(intent.Calls, Note(match[1], match[2]))
	}
	switch {
	case intent.Calls != nil:
	case alarmOrder.MatchString(message):
		intent.Calls = []markup.Call{alarm(alarmOrder.FindStringSubmatch(message)[1])}
	case receipt.MatchString(message):
		intent.Content = "The receipt is " + receipt.FindStringSubmatch(message)[1] + "."
	case strings.Contains(message, "capital of France"):
		intent.Content = "It is Paris."
	case message == "Say hello.":
		intent.Content = "Hello."
	case strings.Contains(message, "step by step"):
		intent.Reasoning, intent.Content = words("step", 200), "There are 25."
	default:
		intent.Reasoning, intent.Content = words("thought", 200), words("word", 1000)
	}
	return intent
}

// Note is a call of the probe's plainest tool.
func Note(title, body string) markup.Call {
	return markup.Call{Name: "save_note", Arguments: []markup.Argument{{Key: "title", Value: title}, {Key: "body", Value: body}}}
}

func alarm(hour string) markup.Call {
	return markup.Call{Name: "set_alarm", Arguments: []markup.Argument{
		{Key: "hour", Value: hour, IsJSON: true}, {Key: "repeat", Value: "true", IsJSON: true},
		{Key: "days", Value: `["mon","fri"]`, IsJSON: true}, {Key: "label", Value: "0042"},
	}}
}

func words(stem string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%c%d ", stem[0], i)
	}
	return text.String()
}
