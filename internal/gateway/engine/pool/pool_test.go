package pool

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"gasket/chat"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/placement"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var tokens = enginetest.ByteTokenizer("<end>")

func scripted(t *testing.T, config enginetest.Config, output enginetest.Output) *enginetest.Server {
	config.Tokenizer, config.Stops = tokens, []string{"<end>"}
	config.Script = func(enginetest.Request) enginetest.Output { return output }
	return enginetest.New(t, config)
}

func plain(t *testing.T) *enginetest.Server {
	return scripted(t, enginetest.Config{}, enginetest.Output{})
}

// run starts a pool, and returns it with a function that ends it early.
func run(t *testing.T, config Config, servers ...*enginetest.Server) (*Pool, func()) {
	for _, server := range servers {
		config.URLs = append(config.URLs, server.URL)
	}
	if config.Interval == 0 {
		config.Interval = 5 * time.Millisecond
	}
	p, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		p.Run(ctx)
	}()
	stop := func() {
		cancel()
		<-ended
	}
	t.Cleanup(stop)
	return p, stop
}

func awaitReplicas(t *testing.T, p *Pool, n int) {
	t.Helper()
	testenv.Eventually(t, "the replicas are up", func() bool { return len(p.Replicas()) == n })
}

func pick(t *testing.T, p *Pool, key uint64, avoid ...*Replica) *Replica {
	t.Helper()
	s, err := p.pick(placement.Trail{Opening: key}, &demand{Need{}, p.Group("scripted"), now()}, avoid)
	if err != nil {
		t.Fatal(err)
	}
	s.release()
	return s.Replica
}

func TestWaitsForAnEngineAndAdmitsItEachTime(t *testing.T) {
	server := plain(t)
	server.Kill()
	var admissions atomic.Int32
	p, _ := run(t, Config{Admit: func(_ context.Context, r *Replica) error {
		admissions.Add(1)
		r.NoGrammars.Add(3)
		return nil
	}}, server)
	for life := range int32(2) {
		testenv.Eventually(t, "the engine is down", func() bool { return p.Ready() != nil })
		if err := p.Ready(); err == nil || IsPermanent(err) || !strings.Contains(err.Error(), server.URL) {
			t.Fatal(err)
		}
		if err := errors.Join(server.Restart(), p.Wait(t.Context())); err != nil {
			t.Fatal(err)
		}
		if grammars := &pick(t, p, 0).NoGrammars; admissions.Load() != life+1 || !grammars.Has(3) || grammars.Has(2) {
			t.Errorf("%d admissions, grammars %b", admissions.Load(), grammars.bits.Load())
		}
		server.Kill()
	}
}

// The limit is the whole process's, so this test cannot be parallel.
func TestALackOfFilesIsNotTheEnginesFault(t *testing.T) {
	p, _ := run(t, Config{Interval: time.Hour}, plain(t))
	awaitReplicas(t, p, 1)
	replica := pick(t, p, 0)
	replica.member.endpoint.Close()
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	_, err := replica.Engine.Start(t.Context(), &engine.Leg{Prompt: []int32{1}, MaxTokens: 1})
	asked, verdict := replica.Engine.Health(t.Context()), p.checkHealth(t.Context(), replica)
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	failure, ok := errors.AsType[*engine.Error](err)
	if !ok || failure.ForClient().Kind != chat.ErrOverloaded || !strings.Contains(failure.Message, "ulimit") {
		t.Errorf("a leg gets %v", err)
	}
	if asked == nil || verdict != nil {
		t.Errorf("a health check gets %v, and its verdict is %v", asked, verdict)
	}
}

func TestRefusals(t *testing.T) {
	var log bytes.Buffer
	var tries atomic.Int32
	server := plain(t)
	p, stop := run(t, Config{Log: slog.New(slog.NewTextHandler(&log, nil)), Admit: func(context.Context, *Replica) error {
		if tries.Add(1) < 4 {
			return errors.New("not yet")
		}
		return Permanent(errors.New("wrong tokenizer"))
	}}, server)
	if err := p.Wait(t.Context()); !IsPermanent(err) || !strings.Contains(err.Error(), server.URL+": wrong tokenizer") {
		t.Error(err)
	}
	testenv.Eventually(t, "it is tried again", func() bool { return tries.Load() > 5 })
	if stop(); strings.Count(log.String(), "not yet") != 1 || strings.Count(log.String(), "wrong tokenizer") != 1 {
		t.Error(log.String())
	}

	p, _ = run(t, Config{Key: "wrong"}, scripted(t, enginetest.Config{Key: "right"}, enginetest.Output{}))
	if err := p.Wait(t.Context()); !IsPermanent(err) || !strings.Contains(err.Error(), "--engine-key") {
		t.Error(err)
	}
	if _, err := New(Config{URLs: []string{server.URL, server.URL + "/v1"}}); err == nil {
		t.Error("one engine was taken twice")
	}
}

func TestReplicasAreGroupedByTheirModel(t *testing.T) {
	stranger := scripted(t, enginetest.Config{Name: "other", Root: "scripted", ContextLength: 10}, enginetest.Output{})
	p, _ := run(t, Config{}, plain(t), scripted(t, enginetest.Config{Kind: engine.SGLang, ContextLength: 500}, enginetest.Output{}), stranger)
	awaitReplicas(t, p, 3)
	if info := p.Group("scripted").Info(); info.Name != "scripted" || info.ContextLength != 500 {
		t.Errorf("%+v", info)
	}
	for key := range uint64(20) {
		if pick(t, p, key).URL == stranger.URL {
			t.Fatal("the other model was picked")
		}
	}
	stranger.Kill()
	testenv.Eventually(t, "the other model is down", func() bool { return p.Group("other").Status()[0].State == Down })
	if _, _, err := p.Group("other").Pick(0, Need{}); err == nil || !strings.Contains(err.Error(), stranger.URL) || p.Ready() != nil {
		t.Error(err, p.Ready())
	}
}

func TestAffinity(t *testing.T) {
	servers := []*enginetest.Server{plain(t), plain(t), plain(t)}
	homes := func(p *Pool) (urls []string) {
		for key := range uint64(600) {
			urls = append(urls, pick(t, p, key).URL)
		}
		return urls
	}
	p, _ := run(t, Config{}, servers...)
	other, _ := run(t, Config{}, servers[2], servers[0], servers[1])
	awaitReplicas(t, p, 3)
	awaitReplicas(t, other, 3)
	before := homes(p)
	if share := strings.Count(strings.Join(before, " ")+" ", servers[0].URL+" "); share < 130 || share > 270 || !slices.Equal(before, homes(other)) {
		t.Errorf("a third of 600 is not %d, or two pools disagree", share)
	}

	servers[0].SetHealthy(false)
	awaitReplicas(t, p, 2)
	for key, url := range homes(p) {
		if moved := url != before[key]; moved != (before[key] == servers[0].URL) {
			t.Fatalf("key %d went from %s to %s", key, before[key], url)
		}
	}
	servers[0].SetHealthy(true)
	testenv.Eventually(t, "conversations return", func() bool { return slices.Equal(homes(p), before) })
}

func TestLoadIsBounded(t *testing.T) {
	p, _ := run(t, Config{}, plain(t), plain(t))
	awaitReplicas(t, p, 2)
	home, atHome := pick(t, p, 1), 0
	var releases []func()
	for i := range 100 {
		replica, release, _ := p.Group("scripted").Pick(1, Need{})
		if releases = append(releases, release); replica == home {
			atHome++
		} else if i < placement.SpareLegs {
			t.Errorf("leg %d left an almost idle replica", i)
		}
	}
	for _, release := range releases {
		release()
		release()
	}
	if atHome < 50 || atHome > 63 || pick(t, p, 1) != home || home.member.load != 0 {
		t.Errorf("%d of 100 at home, load %d afterwards", atHome, home.member.load)
	}
}

func TestEjection(t *testing.T) {
	// No health check falls due, so nothing ends an ejection.
	p, _ := run(t, Config{Interval: time.Hour}, plain(t), plain(t))
	awaitReplicas(t, p, 2)
	home := pick(t, p, 1)
	spare := pick(t, p, 1, home)
	if pick(t, p, 1) != home || spare == home || pick(t, p, 1, home, spare) != home {
		t.Fatal("a replica was not avoided")
	}
	if p.eject(home, errors.New("stalled")); pick(t, p, 1) != spare {
		t.Error("a failed replica is still in use")
	}
	if p.eject(spare, errors.New("stalled")); spare.ejected.Load() {
		t.Error("more than half of the replicas are ejected")
	}

	p, _ = run(t, Config{}, plain(t), plain(t))
	awaitReplicas(t, p, 2)
	home = pick(t, p, 1)
	p.eject(home, errors.New("stalled"))
	testenv.Eventually(t, "a healthy replica returns", func() bool { return pick(t, p, 1) == home })
}

// spoken is a stream that has one chunk for each value that it is sent.
type spoken struct {
	ctx    context.Context
	chunks chan string
}

func (s spoken) Close() {}

func (s spoken) Next() (string, error) {
	select {
	case chunk := <-s.chunks:
		return chunk, nil
	case <-s.ctx.Done():
		return "", s.ctx.Err()
	}
}

func TestASilentLegWaitsForRoomToBeTriedElsewhere(t *testing.T) {
	p, _ := run(t, Config{MaxLegs: 2}, plain(t), plain(t))
	awaitReplicas(t, p, 2)
	_, endOther, _ := p.Group("scripted").Pick(0, Need{})
	request, _ := p.Group("scripted").NewRequest(placement.Trail{}, Need{}, func() uint64 { return 0 })
	ticket, _ := request.Ticket()
	defer ticket.End(true)
	opener := func(chunks chan string) Opener[string] {
		return func(ctx context.Context, _ *Replica) (Stream[string], error) { return spoken{ctx, chunks}, nil }
	}
	home, spare := make(chan string, 1), make(chan string, 1)
	home <- "first"
	spare <- "rest"
	var otherEnded atomic.Bool
	leg := NewLeg(t.Context(), ticket, time.Millisecond, opener(home), func() Opener[string] {
		time.AfterFunc(200*time.Millisecond, func() {
			otherEnded.Store(true)
			endOther()
		})
		return opener(spare)
	})
	defer leg.Close()
	_, _, _ = leg.Next()
	if chunk, moved, err := leg.Next(); chunk != "rest" || !moved || !otherEnded.Load() {
		t.Errorf("got %q and %v; the other leg had ended: %v", chunk, err, otherEnded.Load())
	}
}

func TestRepeatedEjectionsGrow(t *testing.T) {
	var e ejection
	var lengths []int
	for range 7 {
		n := 0
		for !e.isOver(true) {
			n++
		}
		lengths = append(lengths, n)
	}
	if !slices.Equal(lengths, []int{1, 2, 4, 8, 16, 16, 16}) {
		t.Error(lengths)
	}
}

func startLeg(t *testing.T, p *Pool) *Leg[*engine.Chunk] {
	request, _ := p.Group("scripted").NewRequest(placement.Trail{}, Need{}, func() uint64 { return 0 })
	ticket, err := request.Ticket()
	if err != nil {
		t.Fatal(err)
	}
	leg := NewLeg(t.Context(), ticket, 0, func(ctx context.Context, r *Replica) (Stream[*engine.Chunk], error) {
		return r.Start(ctx, &engine.Leg{Prompt: []int32{1}, MaxTokens: 5}, 0)
	}, func() Opener[*engine.Chunk] { return nil })
	t.Cleanup(leg.Close)
	return leg
}

func firstChunk(leg *Leg[*engine.Chunk]) error {
	_, _, err := leg.Next()
	return err
}

func TestWaitingLegLearnsOfAFrozenEngine(t *testing.T) {
	server := scripted(t, enginetest.Config{}, enginetest.Output{Prefill: time.Hour})
	p, _ := run(t, Config{FrozenAfter: 500 * time.Millisecond}, server)
	awaitReplicas(t, p, 1)
	result := make(chan error, 1)
	leg := startLeg(t, p)
	go func() { result <- firstChunk(leg) }()
	testenv.Eventually(t, "the prefill runs", func() bool { return server.Running() == 1 })
	thaw := server.Freeze()
	err := <-result
	if failure, _ := errors.AsType[*engine.Error](err); failure == nil || failure.Cause != engine.Failed || !strings.Contains(err.Error(), "not answered") || p.Ready() == nil {
		t.Errorf("the leg gave %v, and the pool %v", err, p.Ready())
	}
	thaw()
	awaitReplicas(t, p, 1)
}

// slowHealth is an engine whose health checks time out.
type slowHealth struct {
	engine.Engine
	meanwhile func()
}

func (s slowHealth) Health(context.Context) error {
	s.meanwhile()
	return context.DeadlineExceeded
}

func TestBusyEngineIsNotDead(t *testing.T) {
	p, _ := run(t, Config{Interval: time.Hour}, plain(t))
	awaitReplicas(t, p, 1)
	healthy := pick(t, p, 0)
	busy := &Replica{member: healthy.member, Engine: slowHealth{healthy.Engine, func() {}}}
	if p.checkHealth(t.Context(), busy) == nil {
		t.Error("an engine that sends nothing counts as busy")
	}
	busy.Engine = slowHealth{healthy.Engine, func() { _ = firstChunk(startLeg(t, p)) }}
	if err := p.checkHealth(t.Context(), busy); err != nil {
		t.Error(err)
	}
}

func TestStartedLegOutlivesItsReplica(t *testing.T) {
	step := make(chan struct{}, 1)
	server := scripted(t, enginetest.Config{}, enginetest.Output{Text: "ab", Step: step})
	p, _ := run(t, Config{}, server)
	awaitReplicas(t, p, 1)
	leg := startLeg(t, p)
	for _, want := range []int32{'a', 'b'} {
		step <- struct{}{}
		if chunk, _, err := leg.Next(); err != nil || chunk.IDs[0] != want {
			t.Fatal(chunk, err)
		}
		server.SetHealthy(false)
		awaitReplicas(t, p, 0)
	}
}

func TestARestartIsNoticedWithNoHealthCheckDue(t *testing.T) {
	server := plain(t)
	p, _ := run(t, Config{Interval: time.Hour}, server)
	awaitReplicas(t, p, 1)
	server.Kill()
	testenv.Eventually(t, "the replica is in doubt", func() bool {
		replicas := p.Replicas()
		return len(replicas) == 0 || replicas[0].ailing.Load()
	})
}

func TestALaterPoolKnowsThePast(t *testing.T) {
	servers, config := []*enginetest.Server{plain(t), plain(t), plain(t)}, Config{Past: new(Past)}
	first, stop := run(t, config, servers...)
	later, _ := run(t, config, servers...)
	awaitReplicas(t, first, 3)
	awaitReplicas(t, later, 3)
	moved := pick(t, first, 1, pick(t, first, 1))
	first.remember(placement.Trail{Opening: 1, Turn: 2}, moved.member)
	fingerprint := func() uint64 { return 7 }
	request, _ := first.Group("scripted").NewRequest(placement.Trail{}, Need{}, fingerprint)
	ticket, err := request.Ticket()
	for err == nil {
		ticket.leg.began = now()
		ticket.seat.faltered.at.Store(int64(now()))
		err = ticket.Retry(t.Context(), &engine.Error{})
	}
	ticket.End(false)
	stop()

	group := later.Group("scripted")
	if s, _ := later.pick(placement.Trail{Opening: 1, Before: 2, Turn: 3}, &demand{Group: group}, nil); s.URL != moved.URL {
		t.Errorf("the conversation went from %s to %s", moved.URL, s.URL)
	}
	if _, err := group.NewRequest(placement.Trail{}, Need{}, fingerprint); !IsPoison(err) {
		t.Errorf("a request that took replicas down gets %v", err)
	}
}

func TestOneBlipIsNoDeath(t *testing.T) {
	var b blip
	refused := &engine.Error{Unsent: true}
	for i, err := range []error{errors.New("HTTP 503"), refused, nil, refused, nil} {
		if b.isDeath(err, time.Hour) {
			t.Errorf("check %d is taken for a death", i)
		}
	}
	if b.isDeath(refused, time.Hour) || !b.isDeath(refused, time.Hour) {
		t.Error("a port that refuses twice is not taken for a death")
	}
}

func TestOnlyAnEarlyDeathCountsAgainstARequest(t *testing.T) {
	p, _ := run(t, Config{}, plain(t), plain(t), plain(t), plain(t))
	awaitReplicas(t, p, 4)
	for age, survives := range map[time.Duration]bool{0: false, 2 * deathWindow: true} {
		request, _ := p.Group("scripted").NewRequest(placement.Trail{Opening: 1}, Need{}, func() uint64 { return uint64(age) })
		ticket, err := request.Ticket()
		for i := 0; i < 3 && err == nil; i++ {
			ticket.leg.began = now() - age
			ticket.seat.faltered.at.Store(int64(now()))
			err = ticket.Retry(t.Context(), &engine.Error{})
		}
		if ticket.End(false); (err == nil) != survives {
			t.Errorf("three deaths %v into a leg give %v", age, err)
		}
	}
}

func TestAHangUpIsADeathOnlyWhereALegWasCut(t *testing.T) {
	p, _ := run(t, Config{Interval: time.Hour}, plain(t))
	awaitReplicas(t, p, 1)
	replica := pick(t, p, 0)
	hangUpIsFatal := func(cut bool) bool {
		s := strike{replica: replica, began: now(), ended: now(), cut: cut}
		replica.hungUp.at.Store(0)
		p.noteHangUp(replica.member)
		return s.wasFatal()
	}
	if hangUpIsFatal(false) || !hangUpIsFatal(true) {
		t.Error("a hang-up beside an error reply is a death, or one beside a cut stream is none")
	}
	for range maxDeaths {
		p.noteHangUp(replica.member)
	}
	replica.verify(t.Context())
	if hangUpIsFatal(true) {
		t.Error("a server that closes every connection is taken to restart each time")
	}
	if s, _ := p.pick(placement.Trail{}, &demand{Group: p.Group("scripted")}, nil); s.rank != healthy {
		t.Errorf("its rank is %d", s.rank)
	}
}

func TestSuspectsGoOneAtATime(t *testing.T) {
	const never = 1000
	// These are seconds. Each suspect is newer than the one before it in its list.
	type life struct{ needs, leavesAt, clearedAt, entersAt int }
	seconds := func(n int) time.Duration { return time.Duration(n) * time.Second }
	for name, lives := range map[string][]life{
		"the newest first":    {{1, never, never, 0}, {1, never, never, 3}, {1, never, never, 2}, {1, never, never, 1}},
		"a slow replica":      {{60, never, never, 0}, {60, never, never, 10}, {60, never, never, 10}, {60, never, never, 5}},
		"a client that left":  {{3, never, never, 0}, {1, never, never, 3}, {0, 1, never, 1}},
		"the poison is found": {{3, never, never, 0}, {1, never, 1, 1}, {1, never, 1, 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var line probation
			var all sync.WaitGroup
			start := time.Now()
			for i, l := range lives {
				all.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), seconds(l.leavesAt))
					defer cancel()
					verdict, end := context.WithTimeout(t.Context(), seconds(l.clearedAt))
					defer end()
					defer line.enter(ctx, suspect{began: time.Duration(i), cleared: verdict.Done()})()
					if time.Since(start) != seconds(l.entersAt) {
						t.Errorf("%s: suspect %d entered after %v", name, i, time.Since(start))
					}
					time.Sleep(seconds(l.needs))
				})
				synctest.Wait()
			}
			if all.Wait(); line.running != 0 || len(line.waiting) != 0 {
				t.Errorf("%s: %d and %d suspects are left", name, line.running, len(line.waiting))
			}
		})
	}
}

func TestAConvictionClearsOnlyTheSuspectsOfItsOwnDeaths(t *testing.T) {
	first, second, other := &Replica{member: &member{hash: 1}}, &Replica{member: &member{hash: 2}}, &Replica{member: &member{hash: 3}}
	met := func(r *Replica, began time.Duration) *record {
		return &record{kills: []strike{{replica: r, lived: began, began: began, ended: began + 10}}}
	}
	cleared := func(s *suspect) bool {
		select {
		case <-s.cleared:
			return true
		default:
			return false
		}
	}
	bystander, elsewhere := met(first, 5).suspect(), met(other, 5).suspect()
	if met(first, 0).convict(); cleared(bystander) || new(record).suspect() != nil {
		t.Fatal("one death convicts, or none makes a suspect")
	}
	(&record{kills: slices.Concat(met(first, 0).kills, met(second, 20).kills)}).convict()
	if !cleared(bystander) || met(first, 5).suspect() != nil || met(second, 25).suspect() != nil {
		t.Error("a suspect of an explained death is left")
	}
	if cleared(elsewhere) || met(other, 5).suspect() == nil || met(first, 50).suspect() == nil {
		t.Error("a suspect of another death is cleared")
	}
}

func TestAYoungLegIsNotHedgedWhenItsReplicaGoesDown(t *testing.T) {
	servers := []*enginetest.Server{plain(t), plain(t)}
	p, _ := run(t, Config{}, servers...)
	awaitReplicas(t, p, 2)
	request, _ := p.Group("scripted").NewRequest(placement.Trail{}, Need{}, func() uint64 { return 0 })
	ticket, _ := request.Ticket()
	defer ticket.End(false)
	// Its connection outlasts the port, as those of a process that is slow to die do.
	cut := errors.New("cut")
	dying := func(_ context.Context, r *Replica) (Stream[string], error) {
		servers[slices.IndexFunc(servers, func(s *enginetest.Server) bool { return s.URL == r.URL })].Kill()
		<-r.alive.Done()
		time.Sleep(2 * downGrace)
		return nil, cut
	}
	var hedged time.Duration
	leg := NewLeg(t.Context(), ticket, 0, dying, func() Opener[string] {
		hedged = now()
		return nil
	})
	defer leg.Close()
	if _, _, err := leg.Next(); !errors.Is(err, cut) || hedged != 0 && hedged < ticket.leg.began+deathWindow {
		t.Errorf("got %v, and a hedge after %v", err, hedged-ticket.leg.began)
	}
}

func TestOneDeathCountsOnce(t *testing.T) {
	for _, revives := range []bool{false, true} {
		server := plain(t)
		p, _ := run(t, Config{Interval: time.Hour}, server)
		awaitReplicas(t, p, 1)
		request, _ := p.Group("scripted").NewRequest(placement.Trail{}, Need{}, func() uint64 { return 0 })
		// The second choice is sent only after the first has failed, on a connection that was open already.
		var err error
		for range maxKills {
			ticket, _ := request.Ticket()
			ticket.leg.began = now()
			server.SetHealthy(false)
			ticket.seat.verify(t.Context())
			ticket.seat.faltered.at.Store(int64(now()))
			server.SetHealthy(revives)
			err = ticket.Retry(t.Context(), &engine.Error{})
			ticket.End(false)
		}
		if IsPoison(err) != revives {
			t.Errorf("with a healthy check between the legs (%v), the second gets %v", revives, err)
		}
	}
}

func TestAHeldChoiceIsNotSentOnceItsRequestHasEnded(t *testing.T) {
	p, _ := run(t, Config{}, plain(t))
	awaitReplicas(t, p, 1)
	request, _ := p.Group("scripted").NewRequest(placement.Trail{}, Need{}, func() uint64 { return 0 })
	lead, _ := request.Ticket()
	defer lead.End(false)
	held, _ := request.Ticket()
	defer held.End(false)
	held.moves = 1
	ctx, cancel := context.WithCancel(t.Context())
	leg := NewLeg(ctx, held, 0, func(context.Context, *Replica) (Stream[string], error) { return nil, errors.New("sent") }, nil)
	defer leg.Close()
	cancel()
	if _, _, err := leg.Next(); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
