package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/schema"
	"gasket/internal/testing/llamatest"
	"gasket/internal/testing/testenv"
)

var smallTools = []chat.Tool{
	{Name: "get_weather", Description: "Get the current weather in a city.", Parameters: []byte(`{"type":"object",` +
		`"properties":{"city":{"type":"string"},"unit":{"type":"string","enum":["celsius","fahrenheit"]}},"required":["city"],"additionalProperties":false}`)},
	{Name: "set_timer", Description: "Start a countdown timer.", Parameters: []byte(`{"type":"object",` +
		`"properties":{"minutes":{"type":"integer"}},"required":["minutes"],"additionalProperties":false}`)},
	{Name: "read_file", Description: "Read a text file.", Parameters: []byte(`{"type":"object",` +
		`"properties":{"path":{"type":"string"}},"required":["path"],"additionalProperties":false}`)},
}

// smallTask is a question whose right call has that tool and argument. The right calls are model-labelled.
type smallTask struct{ question, tool, key, value string }

func smallTasks() (tasks []smallTask) {
	cities := []string{"Paris", "Lima", "Oslo", "Cairo", "Osaka", "Perth", "Dublin", "Quito", "Hanoi", "Denver"}
	paths := []string{"notes.txt", "src/main.go", "README.md", "/etc/hosts", "data/a.csv", "todo.md", "app.log", "docs/api.md", "Makefile", "config.yaml"}
	for i := range cities {
		minutes := fmt.Sprint(3 + 4*i)
		weather := []string{"What is the weather in %s?", "How warm is it in %s right now, in metric units?", "Do I need a coat in %s today?"}[i%3]
		timer := []string{"Set a timer for %s minutes.", "Remind me in %s minutes to check the oven.", "Start a %s-minute countdown for my tea."}[i%3]
		file := []string{"Read the file %s", "Show me the first lines of %s please", "What does the file %s say?"}[i%3]
		tasks = append(tasks,
			smallTask{fmt.Sprintf(weather, cities[i]), "get_weather", "city", `"` + cities[i] + `"`},
			smallTask{fmt.Sprintf(timer, minutes), "set_timer", "minutes", minutes},
			smallTask{fmt.Sprintf(file, paths[i]), "read_file", "path", `"` + paths[i] + `"`})
	}
	return tasks
}

func smallTaskFields() string {
	var tools []string
	for _, tool := range smallTools {
		tools = append(tools, fmt.Sprintf(`{"type":"function","function":{"name":%q,"description":%q,"parameters":%s}}`, tool.Name, tool.Description, tool.Parameters))
	}
	return `"temperature":0,"max_tokens":120,"tools":[` + strings.Join(tools, ",") + `]`
}

// taskScore counts tasks. A call was attempted if the client got one, or if the parser had to drop one.
type taskScore struct{ attempted, valid, right, legs, tokens int }

func scoreSmallTasks(tb testing.TB, g *Gasket, tasks []smallTask) (score taskScore) {
	dropped := func() float64 {
		return g.Metric("gasket_repairs_total", `reason="unreadable_call"`) + g.Metric("gasket_repairs_total", `reason="cut_call"`)
	}
	for _, task := range tasks {
		before := dropped()
		got := g.Chat(Body(task.question, smallTaskFields(), `"parallel_tool_calls":false`))
		if got.Error != "" {
			tb.Fatal(got.Error)
		}
		if len(got.Calls) > 0 || dropped() > before {
			score.attempted++
		}
		if len(got.Calls) == 1 {
			score.add(task, got.Calls[0])
		}
	}
	score.legs = int(g.Metric("gasket_legs_total"))
	score.tokens = int(g.Metric("gasket_tokens_total", `kind="completion"`) + g.Metric("gasket_discarded_tokens_total"))
	return score
}

func (s *taskScore) add(task smallTask, call chat.Call) {
	i := slices.IndexFunc(smallTools, func(tool chat.Tool) bool { return tool.Name == call.Name })
	if i < 0 || schema.New(smallTools[i].Parameters, schema.Limits{}).Check([]byte(call.Arguments)) != nil {
		return
	}
	s.valid++
	var arguments map[string]jsontext.Value
	if json.Unmarshal([]byte(call.Arguments), &arguments) == nil && call.Name == task.tool && string(arguments[task.key]) == task.value {
		s.right++
	}
}

func TestARealModelCallsToolsWithNoFlags(t *testing.T) {
	g := Serve(t, "--engine", llamatest.Start(t, testenv.Granite).URL)
	if score := scoreSmallTasks(t, g, smallTasks()[:3]); score.right != 3 || score.legs != 3 {
		t.Errorf("want three right calls, of one leg each: got %+v", score)
	}

	got := g.Chat(`{"messages":[{"role":"user","content":"What is the weather in Paris?"},
		{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"get_weather","arguments":"{\"city\": \"Paris\"}"}}]},
		{"role":"tool","tool_call_id":"a","content":"{\"celsius\": 17}"}],` + smallTaskFields() + `}`)
	if !strings.Contains(got.Content, "17") || got.Finish != chat.FinishStop {
		t.Errorf("after the tool's result: %+v", got)
	}
}

// SmolLM2's template has no tools, and it writes them badly, so it shows what rewinds gain.
func BenchmarkSmallTasks(b *testing.B) {
	for _, model := range []struct{ name, flags string }{{testenv.Granite, ""}, {"smollm2-360m", "--dialect hermes"}} {
		b.Run(model.name, func(b *testing.B) {
			engine, tasks := llamatest.Start(b, model.name), smallTasks()
			fmt.Printf("%s on %d tasks\n| Flags | Calls attempted | Valid | Right | Legs | Tokens generated |\n|---|---|---|---|---|---|\n", model.name, len(tasks))
			for _, flags := range []string{"--strict off", "--strict parameter", "--strict parameter --grammar always"} {
				s := scoreSmallTasks(b, Serve(b, append(strings.Fields(flags+" "+model.flags), "--engine", engine.URL)...), tasks)
				fmt.Printf("| `%s` | %d | %d | %d | %d | %d |\n", flags, s.attempted, s.valid, s.right, s.legs, s.tokens)
				if flags != "--strict off" && s.valid != s.attempted {
					b.Errorf("with %s, %d calls are not valid", flags, s.attempted-s.valid)
				}
			}
		})
	}
}
