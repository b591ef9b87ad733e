package pool

import "time"

// Retries that might do no good are paid for from one budget, so that trouble is not multiplied by the size of the fleet.
// Each reply adds a tenth of a retry, each second adds one, and a retry that mends a failure is paid back.
const (
	retriesPerReply  = 0.1
	retriesPerSecond = 1
	// The budget holds a few retries, and one for every five open legs.
	leastRetries = 10
	legsPerRetry = 5
)

// retryBudget is guarded by the pool's mutex.
type retryBudget struct {
	spent float64
	at    time.Duration
}

func (p *Pool) earn(retries float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retries.spent = max(0, p.retries.spent-retries)
}

// spend reports whether there was a retry left.
func (p *Pool) spend() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	b, t := &p.retries, now()
	b.spent, b.at = max(0, b.spent-retriesPerSecond*(t-b.at).Seconds()), t
	if b.spent+1 > float64(leastRetries+p.load/legsPerRetry) {
		return false
	}
	b.spent++
	return true
}
