package pool

import (
	"context"
	"sync"
	"time"

	"gasket/internal/gateway/engine"
)

// pulse is the engine's latest answer to whether it is working. All silent legs share one question.
type pulse struct {
	mu     sync.Mutex
	asked  time.Duration
	answer engine.Pulse
	// done is closed when the open question has its answer.
	done chan struct{}
}

// showsLife reports whether the engine has worked within the window: for any leg of gasket's, or by its own signs.
func (r *Replica) showsLife(ctx context.Context, window time.Duration) bool {
	return r.member.heard.within(window) || r.feelPulse(ctx, window) == engine.Working
}

// feelPulse gives the engine a part of the window to answer. The answer holds for as long.
func (r *Replica) feelPulse(ctx context.Context, window time.Duration) engine.Pulse {
	signs, has := r.Engine.(engine.Signs)
	if !has {
		return engine.NoSign
	}
	p, patience := &r.pulse, min(max(window/4, 100*time.Millisecond), 10*time.Second)
	p.mu.Lock()
	if p.done == nil && (p.asked == 0 || now()-p.asked > patience) {
		done := make(chan struct{})
		p.done = done
		go func() {
			defer close(done)
			ctx, cancel := context.WithTimeout(r.alive, 2*patience)
			defer cancel()
			answer := signs.Pulse(ctx, patience)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.asked, p.answer, p.done = now(), answer, nil
		}()
	}
	done := p.done
	p.mu.Unlock()
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return p.latest()
}

func (p *pulse) latest() engine.Pulse {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.answer
}
