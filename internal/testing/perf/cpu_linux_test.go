package perf

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"gasket/chat"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/api/completions"
	"gasket/internal/testing/e2e"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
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

func (c *contender) report(what string, baseline *contender, atMost float64) {
	report(what, c.each()/baseline.each(), "x", atMost, "%.2f ms against %.2f ms", c.each(), baseline.each())
}

// startRelay returns the process and its URL.
func startRelay(b *testing.B, engine string) (*os.Process, string) {
	path := filepath.Join(b.TempDir(), "relay")
	if output, err := exec.Command("go", "build", "-o", path, "./relay").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	command := exec.Command(path, engine)
	output := bufio.NewReader(must(command.StdoutPipe()))
	must(0, command.Start())
	b.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return command.Process, strings.TrimSpace(must(output.ReadString('\n')))
}

// bareRelay is sent what gasket is. The engine ignores those members, and is given a prompt of one id
// beside them: so the relay copies the client's bytes once, and carries no ids in either direction.
func bareRelay(b *testing.B, r *e2e.Rig, body func(client int) []byte, tokens int) *contender {
	process, url := startRelay(b, r.Engines[0].URL)
	return &contender{
		process: process, url: url + legRoute, ending: completed(tokens),
		body: func(client int) []byte { return with(body(client), `"prompt":[0],"max_tokens":1000`) },
	}
}

// echoingRelay is sent the ids that gasket makes of each body, and carries vLLM's echo of them back.
func echoingRelay(b *testing.B, r *e2e.Rig, body func(client int) []byte, tokens int) *contender {
	var legs [clients][]byte
	for i := range legs {
		r.Play(func(request enginetest.Request) enginetest.Output {
			legs[i] = legBody(request.Prompt)
			return enginetest.Output{}
		})
		exchange(b, r.URL+chatRoute, body(i), "[DONE]")
	}
	process, url := startRelay(b, r.Engines[0].URL)
	return &contender{process: process, url: url + legRoute, ending: completed(tokens), body: func(client int) []byte { return legs[client] }}
}

func legBody(prompt []int32) []byte {
	return []byte(`{"stream":true,"max_tokens":1000,"prompt":` + string(must(json.Marshal(prompt))) + "}")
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
			group.Go(func() { exchange(b, c.url, body, `"usage"`) })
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

// BenchmarkAgentTurn has a vLLM with --enable-scale-out, which echoes no prompt, and a plain one, which does.
func BenchmarkAgentTurn(b *testing.B) {
	const tokens = agentTokens
	eachFamily(b, func(b *testing.B, f *family) {
		setup := f.setup()
		setup.Engine.ScaleOut = true
		r, plain := e2e.NewRig(b, setup), f.rig(b)
		author := newAuthor(r.Model.Tokenizer)
		same, output := agentTurn(f, author)
		r.Play(always(enginetest.Output{IDs: output}))
		reply := r.Chat(string(same(0)))
		if len(reply.Calls) != 1 || reply.Usage.Prompt < historyTokens || reply.Usage.CompletionDetails.Reasoning < tokens*85/100 {
			b.Fatalf("this is not the agent turn: %+v", reply)
		}

		relay, echoing := bareRelay(b, plain, same, tokens), echoingRelay(b, plain, same, tokens)
		unseen := gasketContender(r, func(int) []byte { return author.history(historyTokens) }, tokens)
		repeated, echoed, stored := gasketContender(r, same, tokens), gasketContender(plain, same, tokens), storedHistory(r, same, output)
		contenders, rigs := []*contender{unseen, relay, echoing, repeated, echoed, stored}, []*e2e.Rig{r, plain, plain, r, plain, r}
		if f.derivable {
			file := filepath.Join(b.TempDir(), "derived.yaml")
			must(0, os.WriteFile(file, must(exec.Command(e2e.Binary(b), "dialect", "derive", "--model", modeltest.RealFolder(b, f.dialect)).Output()), 0o600))
			setup.Flags = []string{"--dialect", file}
			rigs = append(rigs, e2e.NewRig(b, setup))
			contenders = append(contenders, gasketContender(rigs[len(rigs)-1], same, tokens))
		}
		for i, c := range contenders {
			warmUp(b, rigs[i], c, 4*clients)
		}
		for _, r := range rigs {
			r.Play(always(enginetest.Output{IDs: output, Delay: tokenInterval}))
		}
		compete(b, contenders...)
		repeated.report("CPU, agent turn, repeated history, "+f.name, relay, 1.1)
		echoed.report("The same when vLLM echoes, to both, "+f.name, echoing, 0.9)
		echoed.report("The same when vLLM echoes, to gasket alone, "+f.name, relay, 1.2)
		unseen.report("CPU, agent turn, unseen history, "+f.name, relay, 1.3)
		stored.report("CPU, stored history over repeated, "+f.name, repeated, 1.1)
		if f.derivable {
			contenders[len(contenders)-1].report("CPU, derived dialect over built-in, "+f.name, repeated, 1.1)
		}
	})
}

// storedHistory sends each history once through Responses. From then on a request has only the tools and the last call's result.
func storedHistory(r *e2e.Rig, history func(client int) []byte, output []int32) *contender {
	var bodies [clients][]byte
	r.Play(always(enginetest.Output{IDs: output}))
	for i := range bodies {
		req, _, err := completions.API.Decode(history(i), api.DefaultLimits())
		must(0, err)
		var tools, items []string
		for _, tool := range req.Tools {
			tools = append(tools, fmt.Sprintf(`{"type":"function","name":%q,"description":%s,"parameters":%s}`, tool.Name, quote(tool.Description), tool.Parameters))
		}
		const result = `{"type":"function_call_output","call_id":%q,"output":%s}`
		for _, m := range req.Messages[1 : len(req.Messages)-2] {
			switch m.Role {
			case chat.Assistant:
				items = append(items, `{"type":"reasoning","summary":[],"content":[{"type":"reasoning_text","text":`+quote(m.Reasoning)+"}]}",
					fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":%q,"arguments":%s}`, m.Calls[0].ID, m.Calls[0].Name, quote(m.Calls[0].Arguments)))
			case chat.ToolResult:
				items = append(items, fmt.Sprintf(result, m.CallID, quote(m.Content)))
			default:
				items = append(items, `{"role":"user","content":`+quote(m.Content)+"}")
			}
		}
		settings := fmt.Sprintf(`"instructions":%s,"tools":[%s]`, quote(req.Messages[0].Content), strings.Join(tools, ","))
		var first struct {
			ID     string `json:"id"`
			Output []struct {
				CallID string `json:"call_id"`
			} `json:"output"`
		}
		response := must(post(r.URL+responsesRoute, fmt.Appendf(nil, `{%s,"input":[%s]}`, settings, strings.Join(items, ",")))) //nolint:bodyclose // closed below
		must(0, errors.Join(json.UnmarshalRead(response.Body, &first), response.Body.Close()))
		bodies[i] = fmt.Appendf(nil, `{%s,"stream":true,"previous_response_id":%q,"input":[`+result+"]}",
			settings, first.ID, first.Output[len(first.Output)-1].CallID, quote(req.Messages[len(req.Messages)-1].Content))
	}
	ending := fmt.Sprintf(`"output_tokens":%d,`, len(output))
	return &contender{process: r.Process, url: r.URL + responsesRoute, body: func(client int) []byte { return bodies[client] }, ending: ending}
}

// BenchmarkShortTurn is 200 tokens in and 256 out.
func BenchmarkShortTurn(b *testing.B) {
	const tokens = 256
	eachFamily(b, func(b *testing.B, f *family) {
		r := f.rig(b)
		author := newAuthor(r.Model.Tokenizer)
		question := func(int) []byte { return []byte(e2e.Body(author.prose(200), e2e.Streamed)) }
		relay, gasket := bareRelay(b, r, question, tokens), gasketContender(r, question, tokens)
		warmUp(b, r, relay, clients)
		warmUp(b, r, gasket, clients)
		answer := author.prose(tokens / 2)
		output := author.output(tokens, func(reasoning string) string { return fmt.Sprintf(f.answer, reasoning, answer) })
		r.Play(always(enginetest.Output{IDs: output, Delay: tokenInterval}))
		compete(b, relay, gasket)
		gasket.report("CPU, 200 tokens in and 256 out, "+f.name, relay, 1.2)
	})
}
