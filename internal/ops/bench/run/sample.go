package run

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gasket/chat"
	"gasket/internal/ops/bench/result"
	"gasket/internal/ops/client"
)

// emptyReply is a clean ending with no token in it, which some servers give in place of an error.
const emptyReply client.Cause = "empty reply"

// Sample is what one request showed. Its durations count from Sent.
type Sample struct {
	Sent time.Time
	Err  *client.Error
	// Usage.Completion is the best count of tokens that there is.
	Usage chat.Usage
	// FirstToken is that of reasoning, content or a call, and FirstAnswer leaves reasoning out.
	FirstResponse, FirstToken, FirstAnswer, End time.Duration
	// Stamps has a time for each token.
	Stamps []time.Duration
	// PerChunk is the mean number of tokens in a chunk: above 1 under speculative decoding.
	PerChunk float64

	Cut, Answered, Leaked bool
	// Uncounted is set if there is no count of tokens, only of chunks.
	Uncounted result.Doubt
	// Hidden is set if the first tokens were not sent as they were made.
	Hidden result.Doubt
	// Held is set if later ones were not.
	Held result.Doubt
	// Repetitive is set if the output flatters speculative decoding.
	Repetitive result.Doubt
}

// Counter counts the tokens of a text.
type Counter func(text string) int

// NewSample reads a streamed reply. The counter may be nil.
func NewSample(reply *client.Reply, count Counter) *Sample {
	s := &Sample{
		Sent: reply.Sent, Err: reply.Err, Usage: reply.Usage, FirstResponse: reply.FirstResponse, End: reply.End,
		Cut: reply.Finish == chat.FinishLength, Answered: reply.Answered(),
	}
	// The stop token counts as one.
	if s.Err == nil && len(reply.Deltas) == 0 && reply.Usage.Completion <= 1 && !s.Cut {
		s.Err = &client.Error{Cause: emptyReply, Message: "the server finished the reply without a token"}
	}
	if s.Err != nil {
		return s
	}
	s.FirstToken, s.FirstAnswer = firstOf(reply.Deltas, client.Reasoning), firstOf(reply.Deltas, client.Content)
	sent := s.stamp(reply, count)
	s.judgeDelivery(reply.Deltas, sent)
	if s.PerChunk > 1.2 && repetitive(reply.Reasoning+" "+reply.Content) {
		s.Repetitive = result.Flag("the output repeats itself, which flatters speculative decoding")
	}
	return s
}

// firstOf returns when the first delta came of that part or a later one.
func firstOf(deltas []client.Delta, part client.Part) time.Duration {
	if i := slices.IndexFunc(deltas, func(d client.Delta) bool { return d.Part >= part }); i >= 0 {
		return deltas[i].At
	}
	return 0
}

// stamp counts the tokens and gives each a time, as llama-benchy does. It returns how many of them the chunks can hold.
func (s *Sample) stamp(reply *client.Reply, count Counter) (sent int) {
	deltas := reply.Deltas
	if len(deltas) == 0 {
		return 0
	}
	if !slices.ContainsFunc(deltas, func(d client.Delta) bool { return d.Tokens == 0 }) {
		s.Stamps = stampsByIDs(deltas)
		s.Usage.Completion = cmp.Or(s.Usage.Completion, len(s.Stamps))
		s.PerChunk = float64(len(s.Stamps)) / float64(len(deltas))
		return len(s.Stamps)
	}
	text := reply.Reasoning + reply.Content
	for _, call := range reply.Calls {
		text += call.Name + call.Arguments
	}
	switch {
	case s.Usage.Completion > 0:
	case count != nil:
		s.Usage.Completion = count(text)
	default:
		s.Uncounted = result.Withhold("the server counts no tokens, and a chunk is not a token: pass --tokenizer")
		return len(deltas)
	}
	// No tokenizer makes more tokens than there are bytes, so a count far above that cannot be spread over the chunks.
	s.Stamps = spread(deltas[0].At, deltas[len(deltas)-1].At, min(s.Usage.Completion, 2*len(text)+maxFraming))
	s.PerChunk = float64(len(s.Stamps)) / float64(len(deltas))
	if s.Usage.Reasoning > 0 && reply.Reasoning == "" {
		return s.Usage.Completion - s.Usage.Reasoning
	}
	return max(len(deltas), len(text)/2) + maxFraming*len(reply.Calls)
}

// maxFraming is more than the tokens of markup around a call.
const maxFraming = 64

// stampsByIDs spreads a chunk's tokens over the time since the chunk before.
func stampsByIDs(deltas []client.Delta) []time.Duration {
	stamps := make([]time.Duration, 0, len(deltas))
	last := deltas[0].At
	for _, d := range deltas {
		for i := range time.Duration(d.Tokens) {
			stamps = append(stamps, last+(d.At-last)*(i+1)/time.Duration(d.Tokens))
		}
		last = d.At
	}
	return stamps
}

func spread(first, last time.Duration, count int) []time.Duration {
	stamps := make([]time.Duration, count)
	for i := range stamps {
		stamps[i] = first + time.Duration(float64(last-first)*float64(i)/float64(max(1, count-1)))
	}
	return stamps
}

// oneStep is the most tokens that can rightly come together: a header, or a step of speculative decoding.
const oneStep = 8

func (s *Sample) judgeDelivery(deltas []client.Delta, sent int) {
	if unsent := s.Usage.Completion - sent; len(deltas) == 0 || unsent > max(2*oneStep, s.Usage.Completion/5) {
		s.Hidden = result.Withhold("the server counts tokens that it did not stream, such as hidden reasoning")
		return
	}
	for i, burst := range bursts(deltas, max(len(s.Stamps), len(deltas))) {
		switch {
		case i == 0 && burst.tokens > oneStep && burst.share > 0.2:
			s.Hidden = result.Withhold("the first tokens came in a burst, so they were made earlier than they were sent")
		case burst.tokens > 4*oneStep && burst.share > 0.5:
			s.Held = result.Withhold("most tokens came in one burst, as a held tool call does")
		}
	}
}

// burst is the tokens that arrived at one instant, and their share of the reply.
type burst struct{ tokens, share float64 }

// bursts weighs a chunk by its ids, or by its bytes if any chunk lacks them.
func bursts(deltas []client.Delta, tokens int) []burst {
	byBytes := slices.ContainsFunc(deltas, func(d client.Delta) bool { return d.Tokens == 0 })
	var weights []float64
	var total float64
	for i, d := range deltas {
		if i == 0 || d.At-deltas[i-1].At >= client.SameInstant {
			weights = append(weights, 0)
		}
		weight := d.Tokens
		if byBytes {
			weight = d.Bytes
		}
		weights[len(weights)-1] += float64(weight)
		total += float64(weight)
	}
	found := make([]burst, len(weights))
	for i, weight := range weights {
		found[i] = burst{weight / total * float64(tokens), weight / total}
	}
	return found
}

// repetitive reports whether under half of the text's runs of four words are distinct.
func repetitive(text string) bool {
	words := strings.Fields(text)
	distinct := map[[4]string]bool{}
	for i := 4; i <= len(words); i++ {
		distinct[[4]string(words[i-4:i])] = true
	}
	return len(words) >= 24 && len(distinct) < len(words)/2
}

// Decoded returns the tokens that came later than the first, and the time that they took.
func (s *Sample) Decoded() (tokens int, took time.Duration) {
	later := slices.IndexFunc(s.Stamps, func(at time.Duration) bool { return at > s.Stamps[0] })
	if later < 0 {
		return 0, 0
	}
	return len(s.Stamps) - later, s.Stamps[len(s.Stamps)-1] - s.Stamps[0]
}

// DecodeRate returns the request's tokens a second after its first, and the doubts about that.
func (s *Sample) DecodeRate() (float64, []result.Doubt) {
	doubts := []result.Doubt{s.Uncounted, s.Hidden, s.Repetitive}
	tokens, took := s.Decoded()
	if took <= time.Duration(tokens)*client.SameInstant {
		return 0, append(doubts, result.Withhold("the whole reply came at once"))
	}
	return float64(tokens) / took.Seconds(), doubts
}

// Failures counts the samples' errors by cause, the commonest first. A cancelled request has not failed.
func Failures(samples []*Sample) (failures []result.Failure) {
	for _, s := range samples {
		if s.Err == nil || s.Err.Cause == client.Cancelled {
			continue
		}
		at := slices.IndexFunc(failures, func(f result.Failure) bool { return f.Cause == s.Err.Kind() })
		if at < 0 {
			at, failures = len(failures), append(failures, result.Failure{Cause: s.Err.Kind(), Example: s.Err.Message})
		}
		failures[at].Count++
	}
	slices.SortStableFunc(failures, func(a, b result.Failure) int { return b.Count - a.Count })
	return failures
}

// milliseconds is the unit of every latency.
func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
