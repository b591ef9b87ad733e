package direct

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"gasket/internal/httpx"
	"gasket/internal/testing/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a server that counts its connections, and a transport to it.
type rig struct {
	*httptest.Server
	*Transport
	opened, closed atomic.Int32
}

func newRig(t *testing.T, handler http.HandlerFunc) *rig {
	r := &rig{Server: httptest.NewUnstartedServer(handler), Transport: NewTransport(httpx.NewTransport())}
	r.Config.ConnContext = ConnContext
	r.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			r.opened.Add(1)
		case http.StateClosed:
			r.closed.Add(1)
		}
	}
	t.Cleanup(r.Close)
	t.Cleanup(r.CloseIdleConnections)
	return r
}

func start(t *testing.T, handler http.HandlerFunc) *rig {
	r := newRig(t, handler)
	r.Start()
	return r
}

func (r *rig) open(ctx context.Context, text string) (*http.Response, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, r.URL, strings.NewReader(text))
	return r.RoundTrip(request)
}

// ask returns the status and the body of the reply, or the error.
func (r *rig) ask(text string) string {
	response, err := r.open(context.Background(), text)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(response.StatusCode, " ", string(reply))
}

func (r *rig) idleCount() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.idle)
}

// echo sends each word of the request back as a piece of its own, and then a full stop through net/http.
func echo(w http.ResponseWriter, r *http.Request) {
	text, _ := io.ReadAll(r.Body)
	writer := NewWriter(w, r)
	var piece []byte
	for word := range strings.FieldsSeq(string(text)) {
		piece, _ = writer.Send(append(piece, word...))
	}
	_, _ = io.WriteString(w, ".")
}

// raw answers a request with those bytes, and hangs up.
func raw(reply string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, reply)
		_ = conn.Close()
	}
}

func TestRepliesOfEverySizeShareAConnection(t *testing.T) {
	r, long := start(t, echo), strings.Repeat("x", 1<<20)
	for _, text := range []string{"", "a", "a b c", "a " + long + " b", "again"} {
		if got := r.ask(text); got != "200 "+strings.ReplaceAll(text, " ", "")+"." {
			t.Errorf("%.20q gives %.60q", text, got)
		}
	}
	if r.opened.Load() != 1 {
		t.Errorf("%d connections", r.opened.Load())
	}
}

func TestEveryKindOfClientReadsAWriter(t *testing.T) {
	secure := newRig(t, echo)
	secure.StartTLS()
	secure.standard.TLSClientConfig = secure.Client().Transport.(*http.Transport).TLSClientConfig
	if got := secure.ask("a b c"); got != "200 abc." {
		t.Errorf("TLS gives %q", got)
	}
	r := start(t, echo)
	for _, head := range []string{"HTTP/1.0", "HTTP/1.0\r\nConnection: keep-alive", "HTTP/1.1", "HTTP/1.1\r\nConnection: close"} {
		conn, err := net.Dial("tcp", r.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = fmt.Fprintf(conn, "POST / %s\r\nHost: x\r\nContent-Length: 5\r\n\r\na b c", head)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close(), conn.Close()); err != nil || string(got) != "abc." {
			t.Errorf("%q gives %q and %v", head, got, err)
		}
	}
}

func TestAProxyIsUsed(t *testing.T) {
	proxy, r := start(t, raw("HTTP/1.1 200 OK\r\n\r\nproxied")), start(t, echo)
	r.standard.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) }
	if got := r.ask("a"); got != "200 proxied" {
		t.Error(got)
	}
}

func TestTheAddressIsTheOneThatNetHTTPDials(t *testing.T) {
	for _, host := range []string{"gpu1", "gpu_1:8000", "[::1]:8000", "bücher.example"} {
		standard := httpx.NewTransport()
		standard.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil } //nolint:nilnil // that means no proxy
		standard.DialContext = func(_ context.Context, _, address string) (net.Conn, error) { return nil, errors.New(address) }
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+host, nil)
		_, want := standard.RoundTrip(request)                                                //nolint:bodyclose // there is none
		if _, got := NewTransport(standard).RoundTrip(request); got.Error() != want.Error() { //nolint:bodyclose // there is none
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestUnusualReplies(t *testing.T) {
	const ok, chunked = "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	for _, c := range []struct{ reply, want string }{
		{"HTTP/1.1 100 Continue\r\n\r\n" + ok + "Content-Length: 1\r\n\r\na", "200 a"},
		{ok + "\r\nuntil the end", "200 until the end"},
		{chunked + "1\r\na\r\n0\r\nTrailer: x\r\n\r\n", "200 a"},
		{"HTTP/1.1 204 No Content\r\nTransfer-Encoding: chunked\r\n\r\n", "204 "},
		{chunked + "1\r\na\r\n", "unexpected EOF"},
		{ok + "Content-Length: 2\r\n\r\na", "unexpected EOF"},
		{"", "unexpected EOF"},
		{"SSH-2.0\r\n", "malformed HTTP response"},
		{ok + "Long: " + strings.Repeat("x", maxHeaderBytes) + "\r\n\r\n", "over 1 MiB"},
		{strings.Repeat("HTTP/1.1 103 Early Hints\r\n\r\n", maxHeaderBytes/20), "over 1 MiB"},
	} {
		if got := start(t, raw(c.reply)).ask("a"); !strings.Contains(got, c.want) {
			t.Errorf("%.70q gives %.70q", c.reply, got)
		}
	}
}

func TestARefusalComesThroughThoughTheBodyWasNotRead(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "too large", http.StatusRequestEntityTooLarge)
	})
	if got := r.ask(strings.Repeat("x", 32<<20)); got != "413 too large\n" || r.idleCount() != 0 {
		t.Errorf("got %q, and %d connections are kept", got, r.idleCount())
	}
}

func TestAReplyIsHeardWhileTheBodyIsStuck(t *testing.T) {
	const size = 32 << 20
	for _, c := range []struct {
		early string
		// reads says that the server takes the body after all, and then sends the rest of its reply.
		reads      bool
		rest, want string
	}{
		{early: "HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno", want: "413 no"},
		{early: "SSH-2.0\r\n", want: "malformed HTTP response"},
		{"", true, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", "200 ok"},
		{"HTTP/1.1 100 Continue\r\n\r\n", true, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", "200 ok"},
		{"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n", true, "ok", "200 ok"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			r := start(t, func(w http.ResponseWriter, _ *http.Request) {
				conn, buffered, _ := http.NewResponseController(w).Hijack()
				defer func() { _ = conn.Close() }()
				if _, _ = io.WriteString(conn, c.early); c.reads {
					time.Sleep(slowWrite + slowWrite/4)
					_, _ = io.CopyN(io.Discard, buffered, size)
					_, _ = io.WriteString(conn, c.rest)
				}
				<-t.Context().Done()
			})
			if got := r.ask(strings.Repeat("x", size)); !strings.Contains(got, c.want) {
				t.Error(got)
			}
		})
	}
}

func TestAnIdleConnectionEnds(t *testing.T) {
	r := start(t, echo)
	r.ask("a")
	r.CloseClientConnections()
	testenv.Eventually(t, "the server's hang-up is noticed", func() bool { return r.idleCount() == 0 })

	r.standard.IdleConnTimeout = time.Millisecond
	r.ask("a")
	testenv.Eventually(t, "it times out", func() bool { return r.closed.Load() == 2 && r.idleCount() == 0 })

	r.standard.IdleConnTimeout, r.standard.MaxIdleConnsPerHost = time.Hour, 0
	r.ask("a")
	testenv.Eventually(t, "one too many is closed", func() bool { return r.closed.Load() == 3 })
}

func TestOnlyAnUnansweredRequestOnAnOldConnectionIsSentAgain(t *testing.T) {
	for _, c := range []struct {
		replies []http.HandlerFunc
		want    string
	}{
		{[]http.HandlerFunc{echo, raw(""), echo}, "200 b."},
		{[]http.HandlerFunc{echo, raw(""), raw("")}, "unexpected EOF"},
		{[]http.HandlerFunc{echo, raw("HTTP/1.1 200 OK\r\n")}, "unexpected EOF"},
	} {
		var asked atomic.Int32
		r := start(t, func(w http.ResponseWriter, r *http.Request) { c.replies[int(asked.Add(1)-1)%len(c.replies)](w, r) })
		r.ask("a")
		if got := r.ask("b"); got != c.want || int(asked.Load()) != len(c.replies) {
			t.Errorf("got %q after %d requests, want %q after %d", got, asked.Load(), c.want, len(c.replies))
		}
	}
}

func TestAReplyThatIsLeftEndsItsConnection(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, r *http.Request) {
		echo(w, r)
		<-r.Context().Done()
	})
	for i, cancels := range []bool{true, false} {
		ctx, cancel := context.WithCancel(t.Context())
		response, err := r.open(ctx, "a")
		if err != nil {
			t.Fatal(err)
		}
		if cancels {
			cancel()
			if _, err := io.ReadAll(response.Body); err == nil {
				t.Error("a cancelled reply looks whole")
			}
		}
		_ = response.Body.Close()
		testenv.Eventually(t, "the server sees the end", func() bool { return int(r.closed.Load()) == i+1 })
		cancel()
	}
}

func TestAContextEndsTheWaitForAHeader(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := start(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := r.open(ctx, ""); !errors.Is(err, context.Canceled) { //nolint:bodyclose // there is none
		t.Error(err)
	}
}

func TestAFailedChunkIsNotFollowedByAnEnd(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, r *http.Request) {
		writer, control := NewWriter(w, r), http.NewResponseController(w)
		_, _ = writer.Send([]byte("a"))
		_ = control.SetWriteDeadline(time.Unix(1, 0))
		if _, err := writer.Send([]byte("b")); err == nil {
			t.Error("the write's deadline did not hold")
		}
		_ = control.SetWriteDeadline(time.Time{})
	})
	if got := r.ask(""); got != "unexpected EOF" {
		t.Error(got)
	}
}
