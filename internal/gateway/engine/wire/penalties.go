package wire

import (
	"cmp"
	"maps"
	"slices"

	"gasket/chat"
	"gasket/internal/gateway/engine"
)

// MaxBiases is the most that vLLM takes. It checks only inside its worker, which the error would end.
const MaxBiases = 1024

// ErrTooManyBiases is what a client is told that sends more.
var ErrTooManyBiases = chat.BadRequest("logit_bias", "`logit_bias` may name at most %d tokens on vLLM.", MaxBiases)

// maxBias is the limit that OpenAI's API sets.
const maxBias = 100

// CarryPenalties adds a bias for what the reply's earlier legs wrote, on an engine whose penalties count only the
// present request's output. The bias is exact for the frequency penalty. The presence penalty counts twice
// for a token that comes again. If there is not room for all tokens, the most frequent are kept.
func (s *Sampling) CarryPenalties(leg *engine.Leg) {
	if leg.Resumed == 0 || s.FrequencyPenalty == 0 && s.PresencePenalty == 0 {
		return
	}
	counts := map[int32]int{}
	for _, id := range leg.Prompt[len(leg.Prompt)-leg.Resumed:] {
		counts[id]++
	}
	bias := map[int32]float64{}
	maps.Copy(bias, s.LogitBias)
	for _, id := range slices.SortedFunc(maps.Keys(counts), func(a, b int32) int { return cmp.Or(counts[b]-counts[a], int(a-b)) }) {
		if own, has := bias[id]; has || len(bias) < MaxBiases {
			bias[id] = min(max(own-s.PresencePenalty-s.FrequencyPenalty*float64(counts[id]), -maxBias), maxBias)
		}
	}
	s.LogitBias = bias
}
