package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gasket/chat"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

// failingOnce gives the leg of that number a fault.
func failingOnce(script enginetest.Script, leg int32, fault enginetest.Fault, after int) enginetest.Script {
	var legs atomic.Int32
	return func(request enginetest.Request) enginetest.Output {
		output := script(request)
		if legs.Add(1) == leg {
			output.Fault, output.FaultAfter = fault, after
		}
		return output
	}
}

// busiest returns the index of the engine that has had the most requests.
func busiest(r *Rig) (index int) {
	for i, engine := range r.Engines {
		if len(engine.Requests()) > len(r.Engines[index].Requests()) {
			index = i
		}
	}
	return index
}

func TestFailover(t *testing.T) {
	onEveryShape(t, Setup{Replicas: 2}, func(t *testing.T, r *Rig) {
		m := chat.Message{Reasoning: "潮🦩?", Content: "Saving 🦩.", Calls: []chat.Call{saveNote}}
		good := outputOf(r, m)
		for after := 1; after < tokenCount(r, good) && !t.Failed(); after++ {
			fault := []enginetest.Fault{enginetest.Break, enginetest.Fail}[after%2]
			r.Play(failingOnce(scenario{outputs: []string{good}}.scriptFor(1+after%mostPerChunk), 1, fault, after))
			got := r.Chat(Body("Note the tide.", noteTools, Streamed))
			checkMessage(t, got.Choice, m)
			if legs := r.Legs(); len(legs) != 2 || got.Error != "" || len(legs[0].Sent)+len(legs[1].Sent) > got.Usage.Completion+3 {
				t.Errorf("a fault after %d tokens gives %d legs and the error %q", after, len(legs), got.Error)
			}
		}

		// The grammar of a rewind goes on where it broke off.
		broken, good := brokenSave(t, r)
		early := spoil(t, good, "save_note", "the one? that saves")
		for after := 1; after < tokenCount(r, r.Model.Dialect.WriteCalls(saveNote))-3 && !t.Failed(); after += 7 {
			r.Play(failingOnce(enginetest.Prefer(early, broken, failingSchema(r), good), 2, enginetest.Break, after))
			checkCalls(t, r.Chat(Body("Note the tide.", noteTools, Streamed)).Calls, []chat.Call{saveNote})
			if legs := legKinds(r.Legs()); len(legs) != 3 || strings.Count(legs, "g") != 2 {
				t.Errorf("a fault after %d tokens of a rewind gives the legs %q", after, legs)
			}
		}
	})
}

func TestAReplicaThatDiesIsUsedAgainWhenItIsBack(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Replicas: 2})
	m := chat.Message{Reasoning: "Let me think.", Content: "At six."}
	r.Play(enginetest.Prefer(outputOf(r, m)))
	for range 3 {
		r.Chat(Body("When?"))
	}
	home := r.Engines[busiest(r)]
	if len(home.Requests()) != 3 {
		t.Fatal("a conversation did not stay on one replica")
	}
	r.Play(failingOnce(enginetest.Prefer(outputOf(r, m)), 1, enginetest.Die, 4))
	checkMessage(t, r.Chat(Body("When?", Streamed)).Choice, m)
	r.WaitForReplicas(1)
	if err := home.Restart(); err != nil {
		t.Fatal(err)
	}
	r.WaitForReplicas(2)
	before := len(home.Requests())
	if r.Chat(Body("When?")); len(home.Requests()) != before+1 || r.Metric("gasket_failovers_total", `reason="broke_off"`) != 1 {
		t.Error("the conversation did not go back, or the failover was not counted")
	}
}

func TestStalls(t *testing.T) {
	const timeout = 400 * time.Millisecond
	r := NewRig(t, Setup{Dialect: "harmony", Replicas: 2, Flags: []string{"--stall-timeout", timeout.String()}})
	m := chat.Message{Reasoning: "Let me think.", Content: "At six."}
	r.Play(failingOnce(enginetest.Prefer(outputOf(r, m)), 1, enginetest.Stall, 8))
	checkMessage(t, r.Chat(Body("When?", Streamed)).Choice, m)
	testenv.Eventually(t, "the stall's count", func() bool { return r.Metric("gasket_failovers_total", `reason="stalled"`) > 0 })
}

func TestTheLastReplicaIsNeverEjected(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "hermes"})
	for range 3 {
		r.Play(failingOnce(enginetest.Prefer("It is at six."), 1, enginetest.Fail, 3))
		if got := r.Chat(Body("When?", Streamed)); got.Finish != "" || !strings.Contains(got.Error, r.Engines[0].URL) {
			t.Errorf("a failure with nowhere to go gives %+v", got)
		}
		if got := r.Chat(Body("When?")); got.Content != "It is at six." {
			t.Errorf("the next request gives %+v", got)
		}
	}
}

func TestAnOverloadedReplicaSharesItsConversation(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "hermes", Replicas: 2})
	r.Play(func(enginetest.Request) enginetest.Output {
		return enginetest.Output{Text: "It is at six.", Fault: enginetest.Stall, FaultAfter: 1}
	})
	const clients = 24
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan error)
	for range clients {
		go func() {
			_, err := Chat(ctx, r.URL, Body("When?", Streamed), nil)
			left <- err
		}()
	}
	testenv.Eventually(t, fmt.Sprint(clients, " streams"), func() bool { return r.Engines[0].Running()+r.Engines[1].Running() == clients })
	if most := r.Engines[busiest(r)].Running(); most > clients*3/4 {
		t.Errorf("one replica has %d of %d streams", most, clients)
	}
	leave()
	for range clients {
		<-left
	}
	for _, leg := range r.Legs() {
		if !leg.Aborted {
			t.Fatal("a leg outlived its client")
		}
	}
}
