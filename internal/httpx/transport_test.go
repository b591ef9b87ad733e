package httpx

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

func TestParseURL(t *testing.T) {
	for address, want := range map[string]string{
		"gpu1:8000": "http://gpu1:8000", "HTTPS://host/v1": "https://host/v1", "[::1]:8000": "http://[::1]:8000",
		"": "", "ftp://host": "", "http://:8000": "", "http://me:secret@": "", "http://a b": "",
	} {
		if parsed, ok := ParseURL(address); ok != (want != "") || ok && parsed.String() != want {
			t.Errorf("%q: got %v, %v, want %q", address, parsed, ok, want)
		}
	}
}

var ran atomic.Bool

func TestATransportUsesTheProxyAndBoundsItsDial(t *testing.T) {
	if ran.Swap(true) {
		t.Skip("net/http reads the proxy's variables once in a process")
	}
	asked := make(chan string, 1)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	t.Setenv("HTTPS_PROXY", proxy.URL)
	t.Setenv("NO_PROXY", "none.invalid")
	dialer.ControlContext = func(ctx context.Context, _, _ string, _ syscall.RawConn) error {
		if _, bounded := ctx.Deadline(); !bounded {
			t.Error("the dial has no deadline")
		}
		return nil
	}
	defer func() { dialer.ControlContext = nil }()

	// 0.0.0.0 is this machine, but not loopback, which no proxy is used for.
	server := strings.Replace(proxy.Listener.Addr().String(), "127.0.0.1", "0.0.0.0", 1)
	_, err := (&http.Client{Transport: NewTransport()}).Get("https://" + server) //nolint:bodyclose // the proxy refuses
	if len(asked) == 0 || <-asked != "CONNECT "+server {
		t.Errorf("the proxy was not asked: %v", err)
	}
}
