package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gasket/internal/gateway/engine"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
)

func TestSamplingReachesTheEngineAsItWasMeant(t *testing.T) {
	for _, kind := range engineKinds {
		runOn(t, Setup{Dialect: "deepseek_v4", Replicas: 2, Engine: enginetest.Config{Kind: kind}}, func(t *testing.T, r *Rig) {
			isLlama := kind == engine.LlamaCpp
			ask := func(members ...string) (Reply, []enginetest.Record) {
				r.Play(enginetest.Say("A secret.</think>Six."))
				return r.Chat(Body("When?", members...)), r.Legs()
			}

			_, legs := ask(`"seed":-1,"n":2,"priority":0`)
			for _, leg := range legs {
				if seed := leg.Sampling.Seed; isLlama && *seed != 1<<32-1 || !isLlama && (seed != nil || *leg.Priority != 0) {
					t.Errorf("a random seed and the priority 0 became %+v", leg.Request)
				}
			}

			for _, stream := range []string{Streamed, `"stream":false`} {
				got, _ := ask(stream, `"logprobs":true,"return_token_ids":true,"include_reasoning":false`)
				var spelt string
				for _, entry := range got.Logprobs {
					spelt += entry.Token
				}
				if ids := r.Model.Tokenizer.Decode(got.IDs); !strings.HasPrefix(spelt, "Six.") || ids != spelt || got.Reasoning != "" {
					t.Errorf("with the reasoning hidden, the entries spell %q and the ids %q", spelt, ids)
				}
			}

			stop := r.Model.Tokenizer.EncodeString("</think>")[0]
			r.Play(func(enginetest.Request) enginetest.Output { return enginetest.Output{Repeat: "A secret.</think>"} })
			got := r.Chat(Body("When?", fmt.Sprintf(`"ignore_eos":true,"max_tokens":50,"stop_token_ids":[%d]`, stop)))
			apitest.Equal(t, got.Reasoning+"|"+got.Content, "A secret.|")

			got, _ = ask()
			cached := got.Usage.PromptDetails.Cached
			ask(`"cache_salt":"mine"`)
			if got, _ = ask(); cached == 0 || (got.Usage.PromptDetails.Cached == 0) != isLlama {
				t.Errorf("%d tokens were cached, and %d after a salted request", cached, got.Usage.PromptDetails.Cached)
			}

			kept := r.Model.Tokenizer.EncodeString("aba")
			r.Play(func(leg enginetest.Request) enginetest.Output {
				if strings.HasSuffix(leg.Text, "aba") {
					return enginetest.Output{Text: "</think>Six."}
				}
				return enginetest.Output{IDs: slices.Repeat(kept, 3), Fault: enginetest.Break, FaultAfter: 2 * len(kept)}
			})
			r.Chat(Body("When?", `"frequency_penalty":0.5,"presence_penalty":0.25`))
			want := map[int32]float64{}
			for _, id := range kept {
				want[id] = min(want[id], -0.25) - 1
			}
			apitest.Equal(t, len(r.Legs()), 2)
			for _, leg := range r.Legs() {
				if resumed := strings.HasSuffix(leg.Text, "aba"); resumed && !isLlama {
					apitest.Equal(t, leg.Sampling.LogitBias, want)
				} else if len(leg.Sampling.LogitBias) > 0 {
					t.Errorf("a bias of %v where none is needed", leg.Sampling.LogitBias)
				}
			}
		})
	}
}
