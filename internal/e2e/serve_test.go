package e2e

import (
	"testing"

	"gasket/internal/engine/enginetest"
)

func TestAnswers(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4"})
	r.Play(enginetest.Say("Hm.</think>Hello."))
	if got := r.Chat(Body("Hi", Streamed)); got.Content != "Hello." || got.Reasoning != "Hm." {
		t.Errorf("got %+v", got)
	}
}
