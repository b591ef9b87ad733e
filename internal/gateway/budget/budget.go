// Package budget shares one allowance of memory among all requests. Whoever is about to allocate much asks first,
// and is refused at once if there is no room. Nothing waits, since a request that waits keeps what it has.
package budget

import (
	"context"
	"fmt"
	"sync"

	"gasket/chat"
)

// Budget is the memory that all open requests may hold together.
type Budget struct {
	size int64

	mu    sync.Mutex
	stats Stats
}

// Stats is the state of a Budget.
type Stats struct {
	Size, Used int64
	// Busy counts the requests that were refused for what others held, and TooLarge those that could never fit.
	Busy, TooLarge int64
}

// New returns a budget of so many bytes.
func New(size int64) *Budget { return &Budget{size: size, stats: Stats{Size: size}} }

// Stats returns the budget's state.
func (b *Budget) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stats
}

// These shares of the budget, in sixteenths, decide who is refused first: the large before the small,
// and a new request before a reply that an engine has worked on.
const (
	forOneRequest = 10

	forLargeRequests = 12
	forLargeReplies  = 13
	forRequests      = 14
	forReplies       = 16

	// A request or a reply is large if the budget has room for fewer than this many like it.
	largeBelow = 64
)

func (b *Budget) share(sixteenths int64) int64 { return b.size / 16 * sixteenths }

// Claim is what one request holds. A nil Claim allows everything.
type Claim struct {
	budget *Budget
	// These are under the budget's lock. accepted is what was held when the reply began.
	held, accepted           int64
	running, refused, closed bool
}

// Open returns an empty claim, which must be closed.
func (b *Budget) Open() *Claim { return &Claim{budget: b} }

type claimKey struct{}

// With returns a context that carries c.
func With(ctx context.Context, c *Claim) context.Context {
	return context.WithValue(ctx, claimKey{}, c)
}

// From returns the claim of the request that ctx belongs to, or nil.
func From(ctx context.Context) *Claim {
	c, _ := ctx.Value(claimKey{}).(*Claim)
	return c
}

// Accept says that the reply begins. From then on it goes before new requests.
func (c *Claim) Accept() {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	c.running, c.accepted = true, c.held
}

// Close gives back all that the claim's parts hold.
func (c *Claim) Close() {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	c.budget.stats.Used -= c.held
	c.held, c.closed = 0, true
}

// Foresee returns the error that taking so many bytes more would give now, and takes nothing.
func (c *Claim) Foresee(bytes int64) error {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return c.check(bytes)
}

func (c *Claim) check(more int64) error {
	b, share := c.budget, int64(forRequests)
	switch large := c.held+more-c.accepted > b.size/largeBelow; {
	case c.running && large:
		share = forLargeReplies
	case c.running:
		share = forReplies
	case large:
		share = forLargeRequests
	}
	switch {
	case c.held+more > b.share(forOneRequest):
		c.count(&b.stats.TooLarge)
		return c.tooLarge()
	case b.stats.Used+more > b.share(share):
		c.count(&b.stats.Busy)
		return &chat.Error{Kind: chat.ErrOverloaded, Message: "Other requests hold the memory that this one needs (--max-memory-mib). Send the request again shortly."}
	}
	return nil
}

// count counts a request once, however many of its choices are refused.
func (c *Claim) count(refusals *int64) {
	if !c.refused {
		c.refused = true
		*refusals++
	}
}

func (c *Claim) tooLarge() error {
	what, advice := "request", "Send less"
	if c.running {
		what, advice = "reply", "Ask for fewer choices, tokens or top_logprobs"
	}
	return &chat.Error{Kind: chat.ErrTooLarge, Message: fmt.Sprintf(
		"This %s needs more than the %d MiB of memory that one request may take (--max-memory-mib). %s.", what, c.budget.share(forOneRequest)>>20, advice)}
}

func (c *Claim) change(by int64, refusable bool) error {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	if c.closed {
		return nil
	}
	if refusable && by > 0 {
		if err := c.check(by); err != nil {
			return err
		}
	}
	c.held += by
	c.budget.stats.Used += by
	return nil
}

// Part is the memory of one thing in a request, such as its body or one choice. It belongs to one goroutine at a time.
type Part struct {
	claim *Claim
	held  int64
}

// Part returns a part that holds nothing yet.
func (c *Claim) Part() Part { return Part{claim: c} }

// step is what sizes are rounded up to, so that few of a reply's tokens take the budget's lock.
const step = 8 << 10

// Resize makes the part hold so many bytes. If there is no room it changes nothing, and returns a *chat.Error.
func (p *Part) Resize(bytes int64) error { return p.resize(bytes, true) }

// Set is Resize for memory that is in use already, or that is not worth losing a finished reply for.
func (p *Part) Set(bytes int64) { _ = p.resize(bytes, false) } // only a refusal is an error

func (p *Part) resize(bytes int64, refusable bool) error {
	if bytes = (bytes + step - 1) / step * step; bytes == p.held || p.claim == nil {
		return nil
	}
	if err := p.claim.change(bytes-p.held, refusable); err != nil {
		return err
	}
	p.held = bytes
	return nil
}
