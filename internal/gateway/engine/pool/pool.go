// Package pool watches the engines, groups them by their model, and picks the replica that serves a leg.
package pool

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/connect"
)

// Config describes a pool. Only URLs is required.
type Config struct {
	URLs []string
	// Key is sent to every engine.
	Key string
	// Kind names what the engines are, where that cannot be found; see [connect.Endpoint.Assume].
	Kind string
	// ChatSuffices takes any server with a chat route for an engine.
	ChatSuffices bool
	// Name, if set, gives the name of an engine's group in place of the one that it reports.
	Name func(engine.Info) string
	// Admit runs whenever an engine has come up, for several engines at once, and may complete the replica.
	// An error keeps the replica out until a later try; see Permanent.
	Admit func(context.Context, *Replica) error
	Log   *slog.Logger
	// Past is given to pools that follow one another.
	Past *Past
	// Interval is the time between health checks: 2 s by default.
	Interval time.Duration
	// FrozenAfter is how long an engine may answer no health check and send no token: 30 s by default.
	FrozenAfter time.Duration
	// MaxLegs, if set, is the number of open legs beyond which a silent one must wait to be tried elsewhere.
	MaxLegs int
}

// Pool is a set of engines.
type Pool struct {
	config Config

	mu      sync.Mutex
	members []*member
	// directory is nil after a change. retired holds the names that have left it.
	directory *Directory
	retired   map[string]bool
	// changed is closed and replaced when a replica comes, goes or is refused.
	changed chan struct{}
	// load counts the open legs.
	load    int
	retries retryBudget

	// records are those of the Past.
	records *records
}

// member is one URL of the pool, or one model of a shelf, whether or not its engine is up.
type member struct {
	pool      *Pool
	endpoint  *connect.Endpoint
	hash      uint64
	recheck   chan struct{}
	probation probation
	inquest   inquest
	// These outlive a Replica, as its open legs may. heard is when the engine last worked on a leg.
	heard moment
	legs  atomic.Uint64

	// The pool's mutex guards the rest. replica is nil while the engine is out, and then err says why.
	replica *Replica
	err     error
	// model, root and catalog are what the engine last said that it runs, if placed. renewed is when the root last changed.
	placed      bool
	model, root string
	catalog     engine.Catalog
	renewed     time.Duration
	// kind is what the engine last was. examined says that an admission has ended, and wasUp that one has succeeded.
	kind            engine.Kind
	examined, wasUp bool
	// returning says that the engine is out only because it has changed.
	returning bool
	// question and checking are closed after a check that was asked for: one that is yet to begin, and one that has.
	question, checking chan struct{}
	load               int

	// A shelf has a member for each of its models, and listing says that it answers.
	shelved map[string]*member
	listing bool
	// room is how many models it keeps in memory, or 0. queue has the member of each open request, oldest first.
	room  int
	queue list.List
	// Such a member has a shelf, and stop ends it. wanted says that it is being admitted, or is to be.
	shelf            *member
	stop             func()
	unloaded, wanted bool
}

// New checks the URLs. Nothing is sent before Run.
func New(config Config) (*Pool, error) {
	if len(config.URLs) == 0 {
		return nil, errors.New("no engine is given")
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.Past = cmp.Or(config.Past, new(Past))
	config.Interval = cmp.Or(config.Interval, 2*time.Second)
	config.FrozenAfter = cmp.Or(config.FrozenAfter, 30*time.Second)
	p := &Pool{config: config, records: &config.Past.records, retired: map[string]bool{}, changed: make(chan struct{})}
	seen := map[string]bool{}
	for _, url := range config.URLs {
		endpoint, err := connect.New(url, config.Key)
		if err != nil {
			return nil, err
		}
		endpoint.Assume(config.Kind)
		address := endpoint.Address()
		if seen[address] {
			return nil, fmt.Errorf("engine %s is given twice", address)
		}
		seen[address] = true
		p.members = append(p.members, p.newMember(endpoint))
	}
	return p, nil
}

func (p *Pool) newMember(endpoint *connect.Endpoint) *member {
	address := endpoint.Address()
	return &member{
		pool: p, endpoint: endpoint, hash: xxhash.Sum64String(address), recheck: make(chan struct{}, 1),
		err: &engine.Error{Address: address, Message: "it has not answered yet"},
	}
}

// Run watches the engines until ctx ends.
func (p *Pool) Run(ctx context.Context) {
	var watchers sync.WaitGroup
	p.mu.Lock()
	for _, member := range p.members {
		watchers.Go(func() { p.watch(ctx, member) })
	}
	p.mu.Unlock()
	for sleep(ctx, time.Second) == nil {
		p.records.sweep()
	}
	watchers.Wait()
}

// Ready returns nil if some model could be served. Otherwise it says what is wrong with each engine.
func (p *Pool) Ready() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ready(isEngine)
}

// isEngine leaves out a shelf, for which its models stand.
func isEngine(m *member) bool { return len(m.shelved) == 0 }

func (p *Pool) ready(counts func(*member) bool) error {
	if slices.ContainsFunc(p.members, func(m *member) bool { return counts(m) && (m.replica != nil || m.isIdle()) }) {
		return nil
	}
	return p.whyNot(counts)
}

func (p *Pool) whyNot(counts func(*member) bool) error {
	var reasons []string
	permanent := true
	for _, member := range p.members {
		if counts(member) {
			reasons, permanent = append(reasons, member.err.Error()), permanent && IsPermanent(member.err)
		}
	}
	if reasons == nil {
		return errOtherSetup
	}
	err := errors.New("no engine is ready: " + strings.Join(slices.Compact(reasons), "; "))
	if permanent {
		return Permanent(err)
	}
	return err
}

// Wait returns nil once a model can be served, and an error once every engine has been refused for good.
func (p *Pool) Wait(ctx context.Context) (err error) {
	if !p.await(ctx, 0, func() bool { err = p.ready(isEngine); return err == nil || IsPermanent(err) }) {
		return ctx.Err()
	}
	return err
}

// Replicas lists the engines that are up, in the order of their URLs.
func (p *Pool) Replicas() []*Replica { return p.replicas(isEngine) }

func (p *Pool) replicas(counts func(*member) bool) (replicas []*Replica) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, member := range p.members {
		if member.replica != nil && counts(member) {
			replicas = append(replicas, member.replica)
		}
	}
	return replicas
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that waiting will not mend, such as the wrong tokenizer.
// The engine is then tried again only rarely, in case it has been started anew.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// IsPermanent reports whether err is marked as Permanent.
func IsPermanent(err error) bool { return errors.As(err, new(permanentError)) }
