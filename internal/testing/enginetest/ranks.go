package enginetest

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"gasket/internal/gateway/engine"
)

// SetRanks changes the number of data-parallel ranks, as an elastic engine does while it runs.
func (s *Server) SetRanks(ranks int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ranks = ranks
}

func (s *Server) rankCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ranks
}

func (s *Server) metrics(w http.ResponseWriter, _ *http.Request) {
	for rank := range s.rankCount() {
		fmt.Fprintf(w, "vllm:num_requests_running{engine=\"%d\",model_name=%q} 0.0\n", rank, s.config.Name)
	}
}

func (s *Server) serverInfo(w http.ResponseWriter, _ *http.Request) {
	reply(w, fmt.Sprintf(`{"incremental_streaming_output":%t,"speculative_num_steps":null,"internal_states":[{}%s],
"served_model_name":%s,"model_path":%s,"disaggregation_mode":%q}`,
		s.config.Incremental, strings.Repeat(",{}", s.rankCount()-1), quote(s.config.Name), quote(s.config.Root), cmp.Or(s.config.Role, "null")))
}

// namedRank reads the header, which SGLang's /generate does not, and the body, which vLLM does not.
func (s *Server) namedRank(r *http.Request, inBody *int) *int {
	if rank, err := strconv.Atoi(r.Header.Get("X-Data-Parallel-Rank")); err == nil && r.URL.Path != "/generate" {
		return &rank
	}
	if s.config.Kind == engine.SGLang {
		return inBody
	}
	return nil
}

// place gives a generation its rank, or returns the engine's words for one that it lacks.
func (s *Server) place(g *generation, named *int) (refusal string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case named == nil:
		s.lastRank = (s.lastRank + 1) % s.ranks
		g.Rank = s.lastRank
	case *named < s.ranks:
		g.Rank = *named
	case s.config.Kind == engine.SGLang:
		return fmt.Sprintf("routed_dp_rank=%d out of range [0, %d)", *named, s.ranks)
	default:
		return fmt.Sprintf("data_parallel_rank %d is out of range [0, %d).", *named, s.ranks)
	}
	return ""
}
