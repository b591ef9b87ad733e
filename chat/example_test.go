package chat_test

import (
	"fmt"

	"gasket/chat"
)

func Example() {
	req := chat.Request{
		Tools: []chat.Tool{{Name: "clock", Description: "Tells the time."}},
		Messages: []chat.Message{
			{Role: chat.User, Content: "What time is it?"},
			{Role: chat.Assistant, Calls: []chat.Call{{ID: "call_1", Name: "clock", Arguments: "{}"}}},
			{Role: chat.ToolResult, CallID: "call_1", Content: "12:00"},
		},
	}
	fmt.Println(req.CallCount(), req.Tool("clock").Description)
	// Output: 1 Tells the time.
}
