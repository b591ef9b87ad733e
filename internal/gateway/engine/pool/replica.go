package pool

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"gasket/internal/gateway/engine"
)

// Replica is an engine from its admission until it goes down. One that comes back is a new Replica.
// Its plain fields do not change after Config.Admit.
type Replica struct {
	// URL is the engine's root, without /v1. Address is the same without credentials.
	URL, Address string
	// Model is the name of its group.
	Model    string
	Engine   engine.Engine
	Info     engine.Info
	Settings engine.Settings
	// Setup is the caller's name for what the replica was admitted to serve. A Request goes only to replicas with its own.
	Setup any
	// Unchanged, if set, is called every few seconds. Its error says that the engine must be admitted anew.
	Unchanged func(context.Context) error

	// NoGrammars holds the kinds of resume on which the engine follows no grammar, and DefaultLimit replaces
	// Settings.MaxTokens. Both take a generation to find, so on a busy engine they come after the admission.
	NoGrammars   Resumes
	DefaultLimit atomic.Pointer[int]

	member *member
	log    *slog.Logger
	// alive ends, with the reason as its cause, when the engine is found dead, frozen or changed.
	alive      context.Context
	background sync.WaitGroup
	// ejected is suspicion, and ailing a failed health check.
	ejected, ailing atomic.Bool
	// busy is when it last had no room, faltered when it began to fail its checks, and hungUp when it seemed to restart.
	busy, faltered, hungUp moment
	// passed is when the latest check that it passed began.
	passed moment
	// The pool's mutex guards hangUps.
	hangUps habit
	// listed is its latest catalog. read is when the latest reading began, and is guarded by the token in reading.
	listed  atomic.Pointer[engine.Catalog]
	read    time.Duration
	reading chan struct{}
	pulse   pulse
	cache   sharedCache
}

// Resumes is a set of kinds of resume, which the caller numbers from 0 to 31.
type Resumes struct{ bits atomic.Uint32 }

// Add puts a kind into the set.
func (r *Resumes) Add(kind int) { r.bits.Or(1 << kind) }

// Has reports whether a kind is in the set.
func (r *Resumes) Has(kind int) bool { return r.bits.Load()&(1<<kind) != 0 }

// Told returns the engine's settings as far as they are known by now.
func (r *Replica) Told() *engine.Settings {
	told := r.Settings
	if limit := r.DefaultLimit.Load(); limit != nil {
		told.MaxTokens, told.FindMaxTokens = *limit, nil
	}
	return &told
}

// Go runs a task of the admission that need not be waited for. Its context ends when the replica does.
func (r *Replica) Go(task func(context.Context)) { r.background.Go(func() { task(r.alive) }) }

// NoteSalt is told the cache_salt of each request before it is sent.
func (r *Replica) NoteSalt(salt string) {
	if salt != "" && r.Info.Kind == engine.LlamaCpp {
		r.member.pool.config.Past.Salt(r.Address)
	}
}

// HidesCache reports whether no client may learn how much of its prompt was cached. llama.cpp has one cache
// for all salts, so that count would let anyone guess a salted prompt a token at a time.
func (r *Replica) HidesCache() bool { return r.member.pool.config.Past.IsSalted(r.Address) }

// moment is when something last happened, by the monotonic clock. At its zero value it never has.
type moment struct{ at atomic.Int64 }

var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) + 1 }

// mark writes at most once a millisecond, since every token of every stream comes by.
func (m *moment) mark() {
	if t, last := now(), m.load(); last == 0 || t-last > time.Millisecond {
		m.at.Store(int64(t))
	}
}

func (m *moment) load() time.Duration { return time.Duration(m.at.Load()) }

func (m *moment) between(from, to time.Duration) bool {
	at := m.load()
	return at != 0 && from <= at && at <= to
}

func (m *moment) within(d time.Duration) bool { return m.load() != 0 && now()-m.load() <= d }

// sleep returns early, with its error, if ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
