package model_test

import (
	"fmt"
	"log"

	"gasket/chat"
	"gasket/dialect"
	"gasket/model"
)

func Example() {
	d, err := dialect.Named("deepseek_v4")
	if err != nil {
		log.Fatal(err)
	}
	m, err := model.New(nil, model.Options{Dialect: d})
	if err != nil {
		log.Fatal(err)
	}
	prompt, err := m.Render(&chat.Request{Messages: []chat.Message{{Role: chat.User, Content: "Hi"}}, Thinking: new(false)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(prompt.Text)
	fmt.Println(prompt.Start)
	// Output:
	// <｜begin▁of▁sentence｜><｜User｜>Hi<｜Assistant｜></think>
	// after reasoning
}
