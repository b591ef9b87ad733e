package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gasket/internal/testing/fleet"
)

// BenchmarkRouterPlacement lets SGLang's real router place the simulated fleet's legs, with its default policy.
// Its workers stay up, since it would notice a restart only in real time.
func BenchmarkRouterPlacement(b *testing.B) {
	for _, cache := range []int{3_000_000, 1_500_000} {
		config := fleet.Config{Replicas: 8, CacheTokens: cache, Seconds: 1800, Steady: true}
		ideal := fleet.Run(config, fleet.Ideal())
		fmt.Printf("%d replicas that never restart, with caches of %d tokens\n", config.Replicas, cache)
		fleet.Run(config, fleet.Gaskets(1, config.Replicas, false)).Report("one gasket", ideal)
		fleet.Run(config, fleet.Gaskets(4, config.Replicas, true)).Report("four gaskets, turns scattered", ideal)
		fleet.Run(config, routerPolicy(b, config.Replicas)).Report("SGLang's router", ideal)
	}
}

// routerPolicy has a worker hold each request for as long as its leg is open, so that the router counts the same load.
func routerPolicy(b *testing.B, replicas int) fleet.Policy {
	type arrival struct {
		worker  int
		release chan struct{}
	}
	arrivals, args := make(chan arrival), []string{"--policy", "cache_aware", "--log-level", "warn", "--worker-urls"}
	for i := range replicas {
		worker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/generate" {
				a := arrival{i, make(chan struct{})}
				arrivals <- a
				<-a.release
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"model_path":"simulated"}`)
		}))
		b.Cleanup(worker.Close)
		args = append(args, worker.URL)
	}
	router := startRouter(b, "sglang", replicas, args[len(args)-1], args)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}
	return func(c *fleet.Conversation, _ []fleet.Replica) (int, func()) {
		// The router matches text, and only shares of its length count. A character stands for ten tokens.
		text := strings.Repeat(string(rune('A'+c.System)), fleet.SystemTokens/10) + fmt.Sprint(c.ID) + strings.Repeat(".", c.Tokens/10)
		request, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, router+"/generate", strings.NewReader(`{"text":"`+text+`"}`))
		request.Header.Set("Content-Type", "application/json")
		answered := make(chan error, 1)
		go func() {
			response, err := client.Do(request)
			if err == nil {
				_, _ = io.Copy(io.Discard, response.Body)
				err = response.Body.Close()
			}
			answered <- err
		}()
		select {
		case a := <-arrivals:
			return a.worker, func() { close(a.release); <-answered }
		case err := <-answered:
			b.Fatalf("no worker got the request: %v", err)
			return 0, nil
		}
	}
}
