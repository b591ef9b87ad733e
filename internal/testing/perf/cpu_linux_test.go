package perf

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gasket/internal/testing/e2e"
	"gasket/internal/testing/enginetest"
)

var rounds = flag.Int("rounds", 3, "how often gasket and the relay take turns")

const (
	clients       = 16
	tokenInterval = 10 * time.Millisecond
	historyTokens = 60_000
)

// contender is a process under one load, and what that has cost it.
type contender struct {
	process *os.Process
	url     string
	// body gives a client's next request, and ending is in every right reply.
	body   func(client int) []byte
	ending string

	spent time.Duration
	turns int
}

// round gives each client one turn. They start apart, since tokens that arrive together would share their wake-ups.
func (c *contender) round(b *testing.B) {
	const apart = 3*tokenInterval + tokenInterval/clients
	var bodies [clients][]byte
	for i := range bodies {
		bodies[i] = c.body(i)
	}
	var group sync.WaitGroup
	before := cpuTime(c.process)
	for i, body := range bodies {
		group.Go(func() {
			time.Sleep(time.Duration(i) * apart)
			exchange(b, c.url, body, c.ending)
		})
	}
	group.Wait()
	c.spent, c.turns = c.spent+cpuTime(c.process)-before, c.turns+clients
}

func (c *contender) each() float64 { return milliseconds(c.spent) / float64(c.turns) }

// compete has the contenders take turns, so that a change in the machine's speed falls on all of them.
func compete(b *testing.B, contenders ...*contender) {
	for range *rounds {
		for _, c := range contenders {
			c.round(b)
		}
	}
}

func (c *contender) report(what string, relay *contender, atMost float64) {
	report(what, c.each()/relay.each(), "x", atMost, "gasket %.2f ms, relay %.2f ms", c.each(), relay.each())
}

// startRelay returns a relay that is sent what gasket is. The engine ignores those members, and is given a prompt of one id
// beside them: so the relay copies the client's bytes once, and is spared the 60,000 ids that vLLM echoes to gasket.
func startRelay(b *testing.B, r *e2e.Rig, body func(client int) []byte, tokens int) *contender {
	path := filepath.Join(b.TempDir(), "relay")
	if output, err := exec.Command("go", "build", "-o", path, "./relay").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	command := exec.Command(path, r.Engines[0].URL)
	output := bufio.NewReader(must(command.StdoutPipe()))
	must(0, command.Start())
	b.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return &contender{
		process: command.Process, url: strings.TrimSpace(must(output.ReadString('\n'))) + legRoute, ending: completed(tokens),
		body: func(client int) []byte { return with(body(client), `"prompt":[0],"max_tokens":1000`) },
	}
}

func completed(tokens int) string { return fmt.Sprintf(`"completion_tokens":%d,`, tokens) }

func gasketContender(r *e2e.Rig, body func(client int) []byte, tokens int) *contender {
	return &contender{process: r.Process, url: r.URL + chatRoute, body: body, ending: completed(tokens)}
}

// warmUp opens the connections, and grows the heap and the caches to their working size.
func warmUp(b *testing.B, r *e2e.Rig, c *contender, turns int) {
	r.Play(enginetest.Say(""))
	for turns > 0 {
		var group sync.WaitGroup
		for i := range clients {
			body := c.body(i)
			group.Go(func() { exchange(b, c.url, body, "[DONE]") })
		}
		group.Wait()
		turns -= clients
	}
}

func eachFamily(b *testing.B, run func(*testing.B, *family)) {
	for _, f := range families {
		b.Run(f.name, func(b *testing.B) { run(b, &f) })
	}
}

// agentTokens is the length of an agent's reply.
const agentTokens = 500

// agentTurn gives each client a history of 60,000 tokens, and the model an output that ends in a call.
func agentTurn(f *family, author *author) (history func(client int) []byte, output []int32) {
	var histories [clients][]byte
	for i := range histories {
		histories[i] = author.history(historyTokens)
	}
	argument := author.prose(20)
	output = author.output(agentTokens, func(reasoning string) string { return f.calling(reasoning, argument) })
	return func(client int) []byte { return histories[client] }, output
}

func BenchmarkAgentTurn(b *testing.B) {
	const tokens = agentTokens
	eachFamily(b, func(b *testing.B, f *family) {
		r := f.rig(b)
		author := newAuthor(r.Model.Tokenizer)
		same, output := agentTurn(f, author)
		relay, repeated := startRelay(b, r, same, tokens), gasketContender(r, same, tokens)
		unseen := gasketContender(r, func(int) []byte { return author.history(historyTokens) }, tokens)

		r.Play(always(enginetest.Output{IDs: output}))
		reply := r.Chat(string(same(0)))
		if len(reply.Calls) != 1 || reply.Usage.Prompt < historyTokens || reply.Usage.CompletionDetails.Reasoning < tokens*85/100 {
			b.Fatalf("this is not the agent turn: %+v", reply)
		}
		warmUp(b, r, relay, clients)
		warmUp(b, r, unseen, 6*clients)
		warmUp(b, r, repeated, clients)
		r.Play(always(enginetest.Output{IDs: output, Delay: tokenInterval}))
		compete(b, relay, repeated, unseen)
		repeated.report("CPU, agent turn, repeated history, "+f.name, relay, 1.2)
		unseen.report("CPU, agent turn, unseen history, "+f.name, relay, 1.5)
	})
}

// BenchmarkQuickconn sets gasket beside a build that uses its sockets as they are. The package must save a tenth to be worth its place.
func BenchmarkQuickconn(b *testing.B) {
	without := e2e.Patched(b, "testdata/plainconn.go", "../../httpx/quickconn/conn_linux.go")
	eachFamily(b, func(b *testing.B, f *family) {
		setup := f.setup()
		setup.Binary = without
		rigs := []*e2e.Rig{f.rig(b), e2e.NewRig(b, setup)}
		history, output := agentTurn(f, newAuthor(rigs[0].Model.Tokenizer))
		quick, plain := gasketContender(rigs[0], history, agentTokens), gasketContender(rigs[1], history, agentTokens)
		for i, c := range []*contender{quick, plain} {
			warmUp(b, rigs[i], c, 3*clients)
			rigs[i].Play(always(enginetest.Output{IDs: output, Delay: tokenInterval}))
		}
		// Both run at once, since other load on the machine changes faster than they could take turns.
		for range *rounds {
			var group sync.WaitGroup
			group.Go(func() { quick.round(b) })
			plain.round(b)
			group.Wait()
		}
		report("CPU, agent turn, with quickconn to without, "+f.name, quick.each()/plain.each(), "x", 0.9, "%.2f ms and %.2f ms", quick.each(), plain.each())
	})
}

// BenchmarkShortTurn is 200 tokens in and 256 out.
func BenchmarkShortTurn(b *testing.B) {
	const tokens = 256
	eachFamily(b, func(b *testing.B, f *family) {
		r := f.rig(b)
		author := newAuthor(r.Model.Tokenizer)
		question := func(int) []byte { return []byte(e2e.Body(author.prose(200), e2e.Streamed)) }
		relay, gasket := startRelay(b, r, question, tokens), gasketContender(r, question, tokens)
		warmUp(b, r, relay, clients)
		warmUp(b, r, gasket, clients)
		answer := author.prose(tokens / 2)
		output := author.output(tokens, func(reasoning string) string { return fmt.Sprintf(f.answer, reasoning, answer) })
		r.Play(always(enginetest.Output{IDs: output, Delay: tokenInterval}))
		compete(b, relay, gasket)
		gasket.report("CPU, 200 tokens in and 256 out, "+f.name, relay, 1.2)
	})
}
