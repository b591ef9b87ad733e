package placement

import (
	"fmt"
	"slices"
	"testing"

	"gasket/chat"
)

// history is a conversation's request after so many replies, each of which is only a call.
func history(task string, replies int) []chat.Message {
	messages := []chat.Message{{Role: chat.System, Content: "You are an agent."}, {Role: chat.User, Content: task}}
	for i := range replies {
		id := fmt.Sprint(task, i)
		messages = append(messages, chat.Message{Role: chat.Assistant, Calls: []chat.Call{{ID: id, Name: "ls"}}}, chat.Message{Role: chat.ToolResult, Content: id})
	}
	return messages
}

func idle(count int) []Place {
	places := make([]Place, count)
	for i := range places {
		places[i].ID = uint64(i)
	}
	return places
}

func TestEachTurnNamesTheOneBefore(t *testing.T) {
	before := Trail{}
	for replies := range 5 {
		trail := TrailOf(history("tide", replies))
		if trail.Before != before.Turn || trail.Turn == before.Turn || trail.IsNew() != (replies == 0) || trail.Opening != TrailOf(history("tide", 0)).Opening {
			t.Errorf("after %d replies %+v follows %+v", replies, trail, before)
		}
		before = trail
	}
	shortened := history("tide", 4)
	shortened[3].Content = "[removed]"
	if TrailOf(shortened) != before || TrailOf(history("moon", 4)).Turn == before.Turn {
		t.Error("a shortened result changes the trail, or another task does not")
	}
}

func TestConversationsMayDifferOnlyInTheirImages(t *testing.T) {
	showing := func(at int, url string) Trail {
		messages := history("tide", 4)
		messages[at].Media = []chat.Media{{Kind: chat.Image, URL: url}}
		return TrailOf(messages)
	}
	if red, blue := showing(0, "red"), showing(0, "blue"); red.Opening == blue.Opening || red.Turn == blue.Turn || red != showing(0, "red") {
		t.Errorf("two opening images give %+v and %+v", red, blue)
	}
	if showing(3, "screenshot") != TrailOf(history("tide", 4)) {
		t.Error("an agent that drops an old screenshot changes the trail")
	}
}

func TestAConversationStaysUntilItsPlaceIsFarBusier(t *testing.T) {
	var memory Memory
	places, first, second := idle(4), TrailOf(history("tide", 0)), TrailOf(history("tide", 1))
	byHash := memory.Choose(first, places)
	for i := range places {
		places[i].Load = 20
	}
	places[byHash].Load++
	home := memory.Choose(first, places)
	if home == byHash {
		t.Fatal("a new conversation took the busiest place")
	}
	memory.Remember(first, places[home].ID, len(places))
	places[byHash].Load--
	for load, stays := range map[int]bool{0: true, 40: true, 41: false} {
		if places[home].Load = load; (memory.Choose(second, places) == home) != stays {
			t.Errorf("at a load of %d beside 20, staying is not %t", load, stays)
		}
	}
	if new(Memory).Choose(second, places) != byHash {
		t.Error("another gasket did not choose by the hash")
	}
}

func TestInABusyFleetNewConversationsAvoidAPlaceWithManyTurns(t *testing.T) {
	var memory Memory
	places, trail := idle(4), TrailOf(history("tide", 0))
	byHash := memory.Choose(trail, places)
	remember := func(turns int, id func(turn int) uint64) {
		for turn := range turns {
			memory.Remember(TrailOf(history(fmt.Sprint(turns, turn), 0)), id(turn), len(places))
		}
	}
	remember(20, func(int) uint64 { return places[byHash].ID })
	for load, avoids := range map[int]bool{SpareLegs - 1: false, SpareLegs: true} {
		for i := range places {
			places[i].Load = load
		}
		if (memory.Choose(trail, places) != byHash) != avoids {
			t.Errorf("at a load of %d, avoiding is not %t", load, avoids)
		}
	}
	remember(500, func(turn int) uint64 { return places[(byHash+1+turn%3)%4].ID })
	if _, kept := memory.turns[places[byHash].ID]; kept {
		t.Error("old turns do not fade")
	}
}

func TestExamplesThatEveryRequestHasUseEveryPlace(t *testing.T) {
	var memory Memory
	places, trail := idle(8), TrailOf(history("examples", 3))
	for range 160 {
		at := memory.Choose(trail, places)
		memory.Remember(trail, places[at].ID, len(places))
		places[at].Load++
	}
	if slices.ContainsFunc(places, func(p Place) bool { return p.Load != 20 }) {
		t.Errorf("the loads are %v", places)
	}
}

func TestMemoryIsBoundedAndKeepsTheLatest(t *testing.T) {
	var memory Memory
	const turns = 10 * turnsPerPlace
	for turn := range uint64(turns) {
		memory.Remember(Trail{Turn: turn}, 1, 2)
	}
	if held := len(memory.recent) + len(memory.older); held > 4*turnsPerPlace || memory.find(turns-2*turnsPerPlace).runs != 1 {
		t.Errorf("it holds %d turns, or has lost a recent one", held)
	}
}
