package turn

import (
	"log/slog"
	"sync"
	"time"
)

const (
	// minTellingPrompt is the shortest prompt whose prefill stands out from the engine's other delays.
	minTellingPrompt = 1024
	// costlyInARow is how many costly resumes make a warning, and warnEvery how often one is given.
	costlyInARow = 3
	warnEvery    = 10 * time.Minute
)

// prefill is what it took a leg to begin.
type prefill struct {
	tokens int
	wait   time.Duration
	cache  cacheUse
}

type cacheUse struct {
	tokens int
	known  bool
}

// resumeCosts notices an engine whose prefix cache does not make later legs cheap.
type resumeCosts struct {
	log *slog.Logger

	mu sync.Mutex
	// coldPerToken is a running mean of the time that a token of a new prompt takes.
	coldPerToken time.Duration
	costly       int
	warned       time.Time
}

func (r *resumeCosts) addCold(p prefill) {
	fresh := p.tokens - p.cache.tokens
	if fresh < minTellingPrompt {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	perToken := p.wait / time.Duration(fresh)
	if r.coldPerToken == 0 {
		r.coldPerToken = perToken
	}
	r.coldPerToken += (perToken - r.coldPerToken) / 8
}

func (r *resumeCosts) addResume(p prefill) {
	if p.tokens < minTellingPrompt {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	cold := r.coldPerToken * time.Duration(p.tokens)
	isCostly := cold > 0 && p.wait > cold*3/4
	if p.cache.known {
		isCostly = p.cache.tokens < p.tokens/4
	}
	if r.costly++; !isCostly {
		r.costly = 0
	}
	if r.costly < costlyInARow || !r.warned.IsZero() && time.Since(r.warned) < warnEvery {
		return
	}
	r.warned = time.Now()
	r.log.Warn("resuming a turn costs about as much as a cold prefill: switch on the engine's prefix cache "+
		"(for a hybrid or sliding-window model on llama.cpp, --swa-full or --ctx-checkpoints), or use --strict off",
		"prompt_tokens", p.tokens, "wait", p.wait.Round(time.Millisecond), "cold_prefill", cold.Round(time.Millisecond))
}
