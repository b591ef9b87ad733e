package perf

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gasket/internal/ops/bench/data"
	"gasket/internal/testing/e2e"
	"gasket/internal/testing/enginetest"
)

const (
	taleTools = `"tools":[{"type":"function","function":{"name":"tool_0"}}]`
	// bulky makes a token's event over 1 KB, so that a long tale is more than a socket holds.
	bulky = `"logprobs":true,"top_logprobs":20`
)

// tale is the reply to one request. Each of its parts carries the request's number.
type tale struct {
	reasoning, text string
	isCall          bool
}

func taleOf(number int, long bool) tale {
	random := rand.New(rand.NewPCG(uint64(number), 3))
	words := func() string {
		count := 8 + random.IntN(20)
		if long {
			count = 3000
		}
		var text strings.Builder
		for _, word := range strings.Fields(data.Corpus{}.Passage(random, 15*count))[:count] {
			// The rare characters take several tokens each, so that a replica can die inside one.
			text.WriteString(word + []string{" ", " ", " ", " ", " 𠮷🫩 ", fmt.Sprintf(" %d ", number)}[random.IntN(6)])
		}
		return text.String() + strconv.Itoa(number)
	}
	return tale{words(), words(), number%3 == 0}
}

func (t tale) output() string {
	if t.isCall {
		return families[0].calling(t.reasoning, t.text)
	}
	return fmt.Sprintf(families[0].answer, t.reasoning, t.text)
}

func (t tale) matches(got *e2e.Reply) bool {
	if !t.isCall {
		return got.Reasoning == t.reasoning && got.Content == t.text && len(got.Calls) == 0 && got.Finish == "stop"
	}
	return got.Reasoning == t.reasoning && got.Content == "" && got.Finish == "tool_calls" && len(got.Calls) == 1 &&
		got.Calls[0].Name == "tool_0" && got.Calls[0].Arguments == t.arguments()
}

func (t tale) arguments() string { return `{"path":"main.go","text":` + quote(t.text) + "}" }

// begins reports whether a reply that is still coming holds nothing but the tale's own words.
func (t tale) begins(got *e2e.Reply) bool {
	for _, call := range got.Calls {
		if !t.isCall || !strings.HasPrefix(t.arguments(), call.Arguments) {
			return false
		}
	}
	return strings.HasPrefix(t.reasoning, got.Reasoning) && strings.HasPrefix(t.text, got.Content)
}

var taleRequest = regexp.MustCompile(`Tell (long )?tale (\d+)\.<\|end\|><\|start\|>assistant`)

// tell goes on with a tale from wherever its last replica stopped. A flood is more than any socket holds.
func tell(request enginetest.Request) enginetest.Output {
	match := taleRequest.FindStringSubmatch(request.Text)
	if match == nil {
		return enginetest.Output{Repeat: "flood ", PerChunk: 16, Delay: time.Millisecond}
	}
	long := match[1] != ""
	output := enginetest.PreferAfter(match[0], taleOf(must(strconv.Atoi(match[2])), long).output())(request)
	output.Delay = soakTokenInterval()
	if long {
		// SGLang repeats all scores so far in each event, so in small chunks a long tale would take it minutes.
		output.PerChunk, output.Delay = 256, time.Millisecond
	}
	return output
}
