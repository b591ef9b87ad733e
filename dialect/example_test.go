package dialect_test

import (
	"fmt"
	"log"
	"strings"

	"gasket/chat"
	"gasket/dialect"
)

func Example() {
	d, err := dialect.Detect(dialect.Evidence{Template: "... <tool_call> ... <arg_key> ..."})
	if err != nil {
		log.Fatal(err)
	}
	output, err := d.Write(chat.Message{Calls: []chat.Call{{Name: "ping", Arguments: `{"host": "a"}`}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(d.Name(), output)
	// Output: glm47 <tool_call>ping<arg_key>host</arg_key><arg_value>a</arg_value></tool_call>
}

func ExampleLoad() {
	_, err := dialect.Load(strings.NewReader(`version: 1
name: mine
calls:
  head: "<call>"
  tail: "</call>"
`))
	fmt.Println(err)
	// Output: line 4: calls.head must have {name}
}
