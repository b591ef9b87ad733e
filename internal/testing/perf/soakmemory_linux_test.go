package perf

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gasket/internal/ops/bench/data"
	"gasket/internal/testing/e2e"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

const (
	soakLimitMiB                = 1024
	hugeBytes, hugeSenders      = 60 << 20, 16
	bystanders                  = 200
	countRoute, responsesRoute  = "/v1/messages/count_tokens", "/v1/responses"
	userMessage, userMessageEnd = `{"messages":[{"role":"user","content":"`, `"}]}`
)

// hugeRequest is a body that repeats its filling, and the status that it gets if there is room for it.
type hugeRequest struct {
	name, route, start, filling, end string
	status                           int
}

func hugeRequests() []hugeRequest {
	prose := strings.Trim(quote(data.Corpus{}.Passage(rand.New(rand.NewPCG(1, 2)), 64<<10)), `"`)
	return []hugeRequest{
		{"prose", chatRoute, userMessage, prose + `\n`, userMessageEnd, http.StatusBadRequest},
		{"prose to count", countRoute, userMessage, prose + `\n`, userMessageEnd, http.StatusOK},
		{"one word", chatRoute, userMessage, strings.Repeat("qzj", 1<<14), userMessageEnd, http.StatusBadRequest},
		{"stray bytes", chatRoute, userMessage, strings.Repeat("\xff", 1<<16), userMessageEnd, http.StatusRequestEntityTooLarge},
		{"instructions", responsesRoute, `{"input":"Hi","instructions":"`, prose, `"}`, http.StatusBadRequest},
		{"many messages", chatRoute, userMessage, strings.Repeat(strings.Repeat("word ", 120)+`"},{"role":"user","content":"`, 100), userMessageEnd, http.StatusBadRequest},
	}
}

// send does not hold the body, since sixteen of them would crowd the machine.
func (h hugeRequest) send(url string) (*http.Response, error) {
	parts, count := []io.Reader{strings.NewReader(h.start)}, hugeBytes/len(h.filling)
	for range count {
		parts = append(parts, strings.NewReader(h.filling))
	}
	request := must(http.NewRequest(http.MethodPost, url+h.route, io.MultiReader(append(parts, strings.NewReader(h.end))...)))
	request.ContentLength = int64(len(h.start) + count*len(h.filling) + len(h.end))
	return client.Do(request)
}

// judgeRefusal takes the status that a request must have, unless it is told to come again.
func (s *soak) judgeRefusal(what string, status int, response *http.Response, err error) {
	if err != nil {
		s.fault("requests with no answer", "%s: %v", what, err)
		return
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 1000)) // only for the message below
	if response.StatusCode != status && (response.StatusCode != http.StatusTooManyRequests || response.Header.Get("Retry-After") == "") {
		s.fault("requests with a wrong status", "%s: %d %s", what, response.StatusCode, answer)
	}
	s.count(fmt.Sprintf("%s: %d", what, response.StatusCode))
}

// askForPatterns asks for a costly grammar that no cache has.
func (s *soak) askForPatterns() {
	properties := make([]string, 60)
	for i := range properties {
		properties[i] = fmt.Sprintf(`"p%d":{"type":"string","pattern":"\\pL{1,%d}"}`, i, 800+rand.N(100))
	}
	format := `"response_format":{"type":"json_schema","json_schema":{"name":"costly","schema":{"properties":{` + strings.Join(properties, ",") + `}}}}`
	response, err := post(s.URL+chatRoute, []byte(e2e.Body("Fill it in.", format, `"max_tokens":20`)))
	s.judgeRefusal("60 costly patterns", http.StatusOK, response, err)
}

// BenchmarkSoakMemory fails if huge requests and replies take gasket beyond its limit, or cost any other client its reply.
func BenchmarkSoakMemory(b *testing.B) {
	s, m := &soak{b: b, counts: map[string]int{}}, modeltest.Real(b, families[0].dialect)
	scripted := enginetest.New(b, enginetest.Config{Tokenizer: m.Tokenizer, Stops: m.Dialect.StopTokens, Unrecorded: true,
		Script: func(request enginetest.Request) enginetest.Output {
			if request.Bound {
				return enginetest.Shortest(request)
			}
			if strings.Contains(request.Text, "Fill it in.") {
				return enginetest.Output{Text: "<|channel|>final<|message|>{}"}
			}
			output := tell(request)
			output.Delay /= 10
			return output
		}})
	s.Gasket = e2e.Serve(b, "--model", modeltest.RealFolder(b, families[0].dialect), "--engine", scripted.URL, "--max-memory-mib", fmt.Sprint(soakLimitMiB))
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(b.Context(), *soakLength/5)
	defer cancel()

	var group sync.WaitGroup
	for range bystanders {
		group.Go(func() {
			for s.pause(rand.N(time.Second)) {
				number := int(s.number.Add(1))
				got, err := e2e.Chat(context.Background(), s.URL, e2e.Body(fmt.Sprintf("Tell tale %d.", number), taleTools, fmt.Sprintf(`"stream":%t`, number%2 == 0)), nil)
				s.judge(intactReplies, taleOf(number, false), &got, err)
			}
		})
	}
	requests := hugeRequests()
	for sender := range hugeSenders {
		group.Go(func() {
			for i := sender; s.ctx.Err() == nil; i++ {
				huge := requests[i%len(requests)]
				response, err := huge.send(s.URL)
				s.judgeRefusal("60 MiB, "+huge.name, huge.status, response, err)
				s.pause(200 * time.Millisecond)
			}
		})
	}
	group.Go(func() {
		// This one fills the budget by itself, so the bodies have the first half alone.
		for s.pause(*soakLength / 10); s.pause(time.Second); {
			response, err := post(s.URL+chatRoute, []byte(e2e.Body("Flood.", `"n":128,"ignore_eos":true`, bulky)))
			s.judgeRefusal("128 endless choices with log-probabilities", http.StatusRequestEntityTooLarge, response, err)
		}
	})
	for range 4 {
		group.Go(func() {
			for s.pause(500 * time.Millisecond) {
				s.askForPatterns()
			}
		})
	}
	group.Wait()
	spent := cpuTime(s.Process)
	tellCPU := func(what string) {
		now := cpuTime(s.Process)
		fmt.Printf("%6.2f s of CPU for %s\n", (now - spent).Seconds(), what)
		spent = now
	}
	for _, huge := range requests {
		testenv.Eventually(b, "all memory to be given back", func() bool { return s.Metric("gasket_memory_claimed_bytes") == 0 })
		response, err := huge.send(s.URL)
		if s.judgeRefusal("60 MiB alone, "+huge.name, huge.status, response, err); err == nil && response.StatusCode != huge.status {
			b.Errorf("%s got %d from an idle gasket", huge.name, response.StatusCode)
		}
		tellCPU("60 MiB alone, " + huge.name)
	}
	s.askForPatterns()
	tellCPU("60 costly patterns alone")

	peak := memoryBytes(s.Process, peakResident) / (1 << 20)
	if peak > soakLimitMiB || s.counts[intactReplies] == 0 {
		b.Errorf("gasket took %.0f MiB, and gave %d intact replies", peak, s.counts[intactReplies])
	}
	fmt.Printf("%d clients beside %d that send 60 MiB, for %v; at most %.0f MiB resident, of %d; %.0f s of CPU\n",
		bystanders, hugeSenders, *soakLength/5, peak, soakLimitMiB, spent.Seconds())
	for _, what := range slices.Sorted(maps.Keys(s.counts)) {
		fmt.Printf("%7d %s\n", s.counts[what], what)
	}
}
