package prompt

import (
	"fmt"
	"iter"
	"slices"

	"gasket/chat"
)

// round is the calls of one or more assistant messages in a row, and the results before the assistant speaks again.
// Its pointers lead into the conversation.
type round struct {
	calls   []*chat.Call
	results []*chat.Message
}

// rounds visits each round that has calls. It reuses the round's slices.
func rounds(messages []chat.Message) iter.Seq[round] {
	return func(yield func(round) bool) {
		var r round
		for i := 0; i < len(messages); {
			r.calls, r.results = r.calls[:0], r.results[:0]
			for ; i < len(messages) && messages[i].Role == chat.Assistant; i++ {
				for j := range messages[i].Calls {
					r.calls = append(r.calls, &messages[i].Calls[j])
				}
			}
			for ; i < len(messages) && messages[i].Role != chat.Assistant; i++ {
				if messages[i].Role == chat.ToolResult {
					r.results = append(r.results, &messages[i])
				}
			}
			if len(r.calls) > 0 && !yield(r) {
				return
			}
		}
	}
}

// pairResults gives each result the id of its call, and calls that share an id ids of their own, so that
// ids are all that a renderer needs to look at. Most conversations are like that already, and are not copied.
func pairResults(messages []chat.Message) []chat.Message {
	if !anyRound(messages, func(r round) bool { return !r.inStep() }) {
		return messages
	}
	messages = slices.Clone(messages)
	for i := range messages {
		messages[i].Calls = slices.Clone(messages[i].Calls)
	}
	earlier := 0
	for r := range rounds(messages) {
		answered := r.pair()
		if r.repeatsID() {
			for i, call := range r.calls {
				// Some templates demand nine characters, and DeepSeek V4 sorts calls by id.
				call.ID = fmt.Sprintf("id%07d", earlier+i)
			}
		}
		for i, call := range answered {
			if call != nil {
				r.results[i].CallID = call.ID
			}
		}
		earlier += len(r.calls)
	}
	return messages
}

func anyRound(messages []chat.Message, test func(round) bool) bool {
	for r := range rounds(messages) {
		if test(r) {
			return true
		}
	}
	return false
}

// inStep reports whether each call has its own id, and the result in its position has the same.
func (r round) inStep() bool {
	sameID := func(call *chat.Call, result *chat.Message) bool { return call.ID == result.CallID }
	return slices.EqualFunc(r.calls, r.results, sameID) && !r.repeatsID()
}

func (r round) repeatsID() bool {
	seen := map[string]bool{}
	for _, call := range r.calls {
		if seen[call.ID] {
			return true
		}
		seen[call.ID] = true
	}
	return false
}

// pair returns the call that each result answers, or nil. It goes by the best evidence that a result has:
// its id, then its tool's name, then its position.
func (r round) pair() []*chat.Call {
	type clue struct{ id, name string }
	candidates, results := map[clue][]*chat.Call{}, map[string]int{}
	for _, call := range r.calls {
		for _, c := range []clue{{call.ID, call.Name}, {call.ID, ""}, {"", ""}, {"", call.Name}} {
			if known := candidates[c]; len(known) == 0 || known[len(known)-1] != call {
				candidates[c] = append(known, call)
			}
		}
	}
	for _, result := range r.results {
		results[result.CallID]++
	}
	answered, taken := make([]*chat.Call, len(r.results)), map[*chat.Call]bool{}
	// An id that is on more results than calls tells nothing, if there is one result for each call.
	// An unknown one may be that of an earlier round, unless the calls came without any.
	anonymous := !slices.ContainsFunc(r.calls, func(call *chat.Call) bool { return call.ID != "" })
	clues := make([]clue, len(r.results))
	for i, result := range r.results {
		calls := len(candidates[clue{id: result.CallID}])
		if overused := calls > 0 && results[result.CallID] > calls && len(r.results) == len(r.calls); !overused && !anonymous {
			clues[i].id = result.CallID
		}
		if len(candidates[clue{clues[i].id, result.Name}]) > 0 {
			clues[i].name = result.Name
		}
	}
	for _, has := range []struct{ id, name bool }{{true, true}, {true, false}, {false, true}, {false, false}} {
		for i, c := range clues {
			if has.id != (c.id != "") || has.name != (c.name != "") {
				continue
			}
			calls := candidates[c]
			for len(calls) > 1 && taken[calls[0]] {
				calls = calls[1:]
			}
			if candidates[c] = calls; len(calls) > 0 {
				answered[i], taken[calls[0]] = calls[0], true
			}
		}
	}
	return answered
}

// orderResults puts the results of each round into the order of its calls, since in most formats that is all that
// ties them together. Other messages keep their places, and a result with an unknown id stays behind the one before it.
func (d *draft) orderResults() {
	if !anyRound(d.messages, func(r round) bool { return len(r.calls) > 1 && !r.inStep() }) {
		return
	}
	type ranked struct {
		rank   int
		result chat.Message
	}
	d.messages = slices.Clone(d.messages)
	for r := range rounds(d.messages) {
		ranks := make(map[string]int, len(r.calls))
		for i, call := range r.calls {
			ranks[call.ID] = i
		}
		sorted, rank := make([]ranked, len(r.results)), 0
		for i, result := range r.results {
			if own, known := ranks[result.CallID]; known {
				rank = own
			}
			sorted[i] = ranked{rank, *result}
		}
		slices.SortStableFunc(sorted, func(a, b ranked) int { return a.rank - b.rank })
		for i, result := range r.results {
			*result = sorted[i].result
		}
	}
}

// calledTools remembers which tool each call went to, for formats that name the tool in its result.
type calledTools map[string]string

func (c calledTools) add(calls []chat.Call) {
	for _, call := range calls {
		c[call.ID] = call.Name
	}
}

// of returns the tool that gave a result, or "" if nothing tells.
func (c calledTools) of(result *chat.Message) string {
	if name, ok := c[result.CallID]; ok {
		return name
	}
	return result.Name
}
