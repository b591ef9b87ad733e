package perf

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gasket/internal/httpx/sse"
	"gasket/internal/testing/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// cpuTime is the user and system time of all of a process's threads, to the nanosecond.
func cpuTime(process *os.Process) time.Duration {
	const schedulerClock = 2 // as clock_getcpuclockid(3) builds it
	var spent unix.Timespec
	must(0, unix.ClockGettime(int32(^process.Pid<<3|schedulerClock), &spent))
	return time.Duration(spent.Nano())
}

// The fields of /proc/PID/status for memory in use, now and at most.
const resident, peakResident = "VmRSS", "VmHWM"

func memoryBytes(process *os.Process, field string) float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid)))
	return 1024 * must(strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64))
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// report is for a figure with a ceiling.
func report(what string, figure float64, unit string, atMost float64, basis string, args ...any) {
	Report(what, figure, unit, fmt.Sprintf("<= %g", atMost), figure <= atMost, basis, args...)
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true, ResponseHeaderTimeout: 3 * time.Minute}}

// post returns once the reply's headers have come.
func post(url string, body []byte) (*http.Response, error) {
	return client.Post(url, "application/json", bytes.NewReader(body))
}

// exchange reads a stream without parsing it, so that every server gets the same client. The stream must hold ending.
func exchange(tb testing.TB, url string, body []byte, ending string) {
	response, err := post(url, body)
	if err != nil {
		tb.Error(err)
		return
	}
	defer response.Body.Close()
	var reply bytes.Buffer
	if _, err := reply.ReadFrom(response.Body); err != nil || !bytes.Contains(reply.Bytes(), []byte(ending)) {
		tb.Errorf("%s: no %s in a reply that ends %q (%v)", url, ending, reply.Bytes()[max(0, reply.Len()-400):], err)
	}
}

// awaitWord reads a stream up to the event that holds word.
func awaitWord(response *http.Response, word string) {
	for events, arrived := sse.NewReader(response.Body, 1<<24), false; !arrived; {
		arrived = bytes.Contains(must(events.Next()).Data, []byte(word))
	}
}

const chatRoute, legRoute = "/v1/chat/completions", "/v1/completions"

// with adds members, such as `"max_tokens":1`, to a JSON object.
func with(object []byte, members string) []byte {
	return slices.Concat([]byte("{"+members+","), object[1:])
}
