package wire

import (
	"testing"

	"gasket/internal/gateway/engine"
)

func TestCarriedPenaltiesKeepTheClientsBiasesAndTheMostFrequentTokens(t *testing.T) {
	const frequent, own = 4999, 9000
	leg := &engine.Leg{Prompt: []int32{7777, frequent, own}}
	for id := range int32(5000) {
		leg.Prompt = append(leg.Prompt, id)
	}
	leg.Resumed = len(leg.Prompt) - 1
	clients := map[int32]float64{own: 5, own + 1: -3}
	s := Sampling{FrequencyPenalty: 1, LogitBias: clients}
	s.CarryPenalties(leg)
	if b := s.LogitBias; len(b) != MaxBiases || b[frequent] != -2 || b[own] != 4 || b[own+1] != -3 || b[7777] != 0 || len(clients) != 2 {
		t.Errorf("%d biases, with %v, %v and %v", len(b), b[frequent], b[own], b[own+1])
	}
}
