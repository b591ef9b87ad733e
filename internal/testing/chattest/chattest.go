// Package chattest generates conversations for tests that compare prompts with a vendor's.
package chattest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"gasket/chat"
)

// Options widens what Conversation generates.
type Options struct {
	// Phrases join the pool that all text is drawn from. Control tokens go here.
	Phrases []string
}

// Conversation returns a well-formed request that depends only on the seed: perhaps a system message and tools,
// then turns with reasoning, parallel calls and their results in order. It ends with a user message or a result.
// The ids of one message's calls sort in the order of the calls.
func Conversation(seed uint64, options Options) *chat.Request {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), phrases: slices.Concat(options.Phrases, phrases)}
	req := &chat.Request{Model: "test"}
	if g.chance(60) {
		req.Messages = append(req.Messages, chat.Message{Role: chat.System, Content: g.text()})
	}
	if g.chance(75) {
		for i := range 1 + g.IntN(3) {
			req.Tools = append(req.Tools, g.tool(i))
		}
	}
	for turns := 1 + g.IntN(4); ; turns-- {
		req.Messages = append(req.Messages, chat.Message{Role: chat.User, Content: g.text()})
		for len(req.Tools) > 0 && g.chance(50) {
			req.Messages = append(req.Messages, g.callsAndResults(req.Tools)...)
		}
		if turns == 1 {
			return req
		}
		req.Messages = append(req.Messages, chat.Message{Role: chat.Assistant, Reasoning: g.maybeText(70), Content: g.text()})
	}
}

var phrases = []string{
	"What is the weather in Zürich?", "Read the file, then fix it.", "It's 3.14159, or 1,000,000.", "ok",
	"春天是一年的第一个季节。", "Привет, мир", "مرحبا بالعالم", "👩‍💻 done ✓", "a < b && c > \"d\"", `C:\temp\new`,
	"func main() {\n\tfmt.Println(\"hi\")\n}", "line one\r\nline two", "null", "{{ name }} {% if %}", "<b>bold</b>",
}

type generator struct {
	*rand.Rand
	phrases []string
	calls   int
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g *generator) text() string {
	var text strings.Builder
	for i := range 1 + g.IntN(3) {
		if i > 0 || g.chance(10) {
			text.WriteString(g.pick(" ", " ", "\n", "\n\n"))
		}
		text.WriteString(g.pick(g.phrases...))
	}
	if g.chance(10) {
		text.WriteString(g.pick(" ", "\n"))
	}
	return text.String()
}

func (g *generator) maybeText(percent int) string {
	if g.chance(percent) {
		return g.text()
	}
	return ""
}

func (g *generator) callsAndResults(tools []chat.Tool) []chat.Message {
	messages := []chat.Message{{Role: chat.Assistant, Reasoning: g.maybeText(70), Content: g.maybeText(40)}}
	for range 1 + g.IntN(3) {
		g.calls++
		call := chat.Call{ID: fmt.Sprintf("call_%03d", g.calls), Name: tools[g.IntN(len(tools))].Name, Arguments: g.object(0)}
		messages[0].Calls = append(messages[0].Calls, call)
		messages = append(messages, chat.Message{Role: chat.ToolResult, CallID: call.ID, Content: g.maybeText(95)})
	}
	return messages
}
