package parser_test

import (
	"fmt"
	"log"

	"gasket/chat"
	"gasket/dialect"
	"gasket/parser"
)

func Example() {
	d, err := dialect.Named("qwen3_xml")
	if err != nil {
		log.Fatal(err)
	}
	ping := chat.Tool{Name: "ping", Parameters: []byte(`{"properties": {"count": {"type": "integer"}}}`)}
	p := parser.New(d, parser.Options{Tools: []chat.Tool{ping}, Start: chat.InReasoning})
	show := func(events []parser.Event) {
		for _, event := range events {
			fmt.Println(event.Kind, event.Text+event.Call.Name+event.Call.Arguments)
		}
	}
	// The model forgets </function>.
	for _, piece := range []string{"Ping it.\n</th", "ink>\n\n<tool_call>\n<function=ping>\n<parameter=count>\n3", "\n</parameter>\n</tool_call>"} {
		show(p.Feed(piece))
	}
	show(p.Finish(false))
	fmt.Println(p.Result().Finish)
	// Output:
	// reasoning Ping it.
	// repair missing_closer
	// call ping{"count": 3}
	// tool_calls
}
