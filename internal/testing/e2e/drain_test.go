package e2e

import (
	"net/http"
	"syscall"
	"testing"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

// startDrain opens a stream on each API, of which the engine has written nothing, and sends SIGTERM.
func startDrain(t *testing.T, drainTimeout string) (r *Rig, streams map[wireAPI]*wireResponse, resume func()) {
	script, resume := pausedAnswer()
	r = NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Script: script}, Flags: []string{"--keep-alive=20ms", "--drain-timeout", drainTimeout}})
	streams = map[wireAPI]*wireResponse{}
	for _, api := range wireAPIs {
		streams[api] = r.request(t, api.path, anyBody("Colour?", `"stream":true`))
		streams[api].until(api.keepAlive)
	}
	if err := r.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	return r, streams, resume
}

func TestSIGTERMLetsOpenStreamsFinish(t *testing.T) {
	r, streams, resume := startDrain(t, "1h")
	r.WaitForHealth(http.StatusServiceUnavailable)
	for _, api := range wireAPIs {
		r.request(t, api.path, anyBody("Colour?")).refused(http.StatusServiceUnavailable, "shutting down")
	}
	resume()
	for api, stream := range streams {
		apitest.Lacks(t, stream.want(http.StatusOK, api.end), api.failure)
	}
	apitest.Equal(t, r.Wait(), 0)
}

func TestTheDrainDeadlineEndsStreamsWithAnError(t *testing.T) {
	r, streams, _ := startDrain(t, "100ms")
	for api, stream := range streams {
		apitest.Lacks(t, stream.want(http.StatusOK, api.failure, "shutting down"), api.end)
	}
	apitest.Equal(t, r.Wait(), 0)
}

func TestASecondSignalEndsADrainAtOnce(t *testing.T) {
	r, _, _ := startDrain(t, "1h")
	r.WaitForHealth(http.StatusServiceUnavailable)
	testenv.Eventually(t, "gasket to exit", func() bool { return r.Process.Signal(syscall.SIGTERM) != nil })
	const bySignal = -1
	apitest.Equal(t, r.Wait(), bySignal)
}
