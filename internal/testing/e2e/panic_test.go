package e2e

import (
	"net/http"
	"strings"
	"testing"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

// faultyRig runs a gasket that was built with testdata/panics.
func faultyRig(t *testing.T, setup Setup) *Rig {
	setup.Binary = Patched(t, map[string]string{"../../../cmd/gasket/panics.go": "testdata/panics/panics.go"})
	r := NewRig(t, setup)
	t.Cleanup(func() { // the harness fails a test whose log has a panic
		r.log.mu.Lock()
		defer r.log.mu.Unlock()
		r.log.data.Reset()
	})
	return r
}

func TestAPanicEndsOnlyItsRequest(t *testing.T) {
	const private, waiting, stream = "private words", "Wait.", `"stream":true`
	paused, resume := pausedAnswer()
	// With a store, Responses are not read through the function that has the faults.
	r := faultyRig(t, Setup{Dialect: "deepseek_v4", Flags: []string{"--keep-alive=20ms", "--store=off"}})
	r.Play(func(request enginetest.Request) enginetest.Output {
		if strings.Contains(request.Text, waiting) {
			return paused(request)
		}
		return enginetest.Output{Text: "Easy.</think>Blue, as the sky is.", Fault: enginetest.Stall, FaultAfter: 10}
	})
	bystander := r.request(t, chatAPI.path, anyBody(waiting, stream))

	panics := 0
	fails := func(api wireAPI, body string) {
		t.Helper()
		panics++
		response := r.request(t, api.path, body)
		if response.StatusCode == http.StatusOK {
			apitest.Lacks(t, response.want(http.StatusOK, api.failure, response.Header.Get("X-Request-Id")), api.end, private)
		} else {
			response.refused(http.StatusInternalServerError, response.Header.Get("X-Request-Id"))
		}
	}
	for _, api := range wireAPIs {
		fails(api, anyBody(private, `"model":"decode"`))
		fails(api, anyBody(private, `"model":"event"`, stream))
		fails(api, anyBody(private+waiting, `"model":"keep-alive"`, stream))
	}
	fails(chatAPI, anyBody(private, `"model":"event"`, `"n":3`, stream))
	testenv.Eventually(t, "the engine to serve only the bystander", func() bool { return r.Engines[0].Running() == 1 })

	resume()
	apitest.Lacks(t, bystander.want(http.StatusOK, chatAPI.end), chatAPI.failure)
	testenv.Eventually(t, "each to be counted and logged", func() bool {
		return r.Metric("gasket_requests_total", `status="500"`) == float64(panics) && strings.Count(r.Log(), "status=500") == panics
	})
	for line := range strings.Lines(r.Log()) {
		if strings.Contains(line, "msg=panic") {
			panics--
			apitest.Contains(t, line, "stack=")
		}
	}
	apitest.Equal(t, panics, 0)
	apitest.Lacks(t, r.Log(), private)
}
