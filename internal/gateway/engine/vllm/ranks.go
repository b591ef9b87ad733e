package vllm

import (
	"context"
	"regexp"

	"gasket/internal/gateway/engine/wire"
)

var rankGauge = regexp.MustCompile(`(?m)^vllm:num_requests_running\{(?:.*,)?engine="(\d+)"`)

// countRanks reads /metrics, the one open route that tells. It has a gauge for each rank that this server can address.
func (s *server) countRanks(ctx context.Context) (int, error) {
	metrics, err := s.client.GetText(ctx, "/metrics")
	ranks := map[string]bool{}
	for _, match := range rankGauge.FindAllSubmatch(metrics, -1) {
		ranks[string(match[1])] = true
	}
	return len(ranks), err
}

func (s *server) Placer() *wire.Placer { return s.placer }
