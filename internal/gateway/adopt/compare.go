package adopt

import (
	"context"
	"regexp"
	"strings"

	"gasket/chat"
	"gasket/internal/format/bundle"
	"gasket/internal/gateway/engine"
)

// Grade says how far two prompts are apart.
type Grade uint8

const (
	// Same prompts are equal, or the engine cannot render.
	Same Grade = iota
	// Slight differences are dates, white space, an opening token, the engine's own text on tools,
	// and those that gasket's documented departures or its flags explain.
	Slight
	// Other prompts are not what the engine's operator chose.
	Other
)

// Difference shows both prompts from where they part. They hold no client's text.
type Difference struct {
	Grade        Grade
	Ours, Theirs string
}

const (
	question     = "When is high water?"
	instructions = "Answer briefly."
	toolName     = "tide_table"
	toolPurpose  = "Gives a port's tides."
	toolSchema   = `{"type":"object","properties":{"port":{"type":"string","description":"The port's name."}},"required":["port"]}`
)

// renderings are the prompts of two conversations. The first has no system message, so that a template's own shows.
type renderings struct{ plain, withTool string }

// render leaves a prompt empty if the engine cannot make it.
func render(ctx context.Context, m *bundle.Model, reporter engine.Reporter, args []byte) (r renderings, err error) {
	ask := func(conversation engine.Conversation, sign string) (string, error) {
		conversation.Messages = append(conversation.Messages, engine.Message{Role: chat.User, Content: question})
		if len(args) > 0 {
			conversation.TemplateArgs = args
		}
		ids, err := reporter.Render(ctx, conversation)
		if text := m.Tokenizer.Decode(ids); strings.Contains(text, sign) {
			return text, nil
		}
		return "", err
	}
	if r.plain, err = ask(engine.Conversation{}, question); r.plain == "" {
		return r, err
	}
	// A template that leaves tools out is a documented departure: gasket writes them.
	r.withTool, err = ask(engine.Conversation{
		Messages: []engine.Message{{Role: chat.System, Content: instructions}},
		Tools:    []byte(`[{"type":"function","function":{"name":"` + toolName + `","description":"` + toolPurpose + `","parameters":` + toolSchema + `}}]`),
	}, toolName)
	return r, err
}

// compare renders the same conversations with a template and its variables.
func (r renderings) compare(c candidate, args []byte) Difference {
	m := c.model
	ours := func(req chat.Request) string {
		req.Messages, req.TemplateArgs = append(req.Messages, chat.Message{Role: chat.User, Content: question}), args
		prompt, err := m.Prompt(&req)
		if err != nil {
			return err.Error()
		}
		return m.Tokenizer.Decode(prompt.IDs)
	}
	plain := differ(ours(chat.Request{}), r.plain, m.OpeningToken())
	if plain.Grade == Other || r.withTool == "" {
		return plain
	}
	text := ours(chat.Request{
		Messages: []chat.Message{{Role: chat.System, Content: instructions}},
		Tools:    []chat.Tool{{Name: toolName, Description: toolPurpose, Parameters: []byte(toolSchema)}},
	})
	withTool := differ(text, r.withTool, m.OpeningToken())
	if withTool.Grade == Other && (c.excusesTools || onlyAdds(text, r.withTool)) {
		withTool.Grade = Slight
	}
	if withTool.Grade > plain.Grade {
		return withTool
	}
	return plain
}

const (
	month = `(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*`
	day   = `(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day`
)

var (
	date = regexp.MustCompile(`\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d? ` + month + `,? \d{4}|` + month + ` \d\d?,? \d{4}|\d\d?:\d\d(:\d\d)?|` + day)
	word = regexp.MustCompile(`[\pL\pN]+`)
)

// gist leaves out what a Slight difference may be in.
func gist(text, opening string) string {
	return strings.Join(strings.Fields(date.ReplaceAllString(strings.TrimPrefix(text, opening), "")), "")
}

func differ(ours, theirs, opening string) Difference {
	switch {
	case ours == theirs:
		return Difference{}
	case gist(ours, opening) == gist(theirs, opening):
		return excerpts(Slight, ours, theirs)
	}
	return excerpts(Other, ours, theirs)
}

// onlyAdds reports whether theirs has every word of ours. Engines add members to a tool's JSON, and reorder them.
func onlyAdds(ours, theirs string) bool {
	counts := map[string]int{}
	for _, w := range word.FindAllString(date.ReplaceAllString(theirs, ""), -1) {
		counts[w]++
	}
	for _, w := range word.FindAllString(date.ReplaceAllString(ours, ""), -1) {
		if counts[w]--; counts[w] < 0 {
			return false
		}
	}
	return true
}

func excerpts(grade Grade, ours, theirs string) Difference {
	const before, length = 20, 120
	shared := 0
	for shared < min(len(ours), len(theirs)) && ours[shared] == theirs[shared] {
		shared++
	}
	from := max(0, shared-before)
	excerpt := func(text string) string { return strings.ToValidUTF8(text[from:min(len(text), from+length)], "") }
	return Difference{grade, excerpt(ours), excerpt(theirs)}
}
