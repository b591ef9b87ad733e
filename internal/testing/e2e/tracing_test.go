package e2e

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	spans "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

type collector struct {
	otlp.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []*spans.Span
	text  string
}

func (c *collector) Export(_ context.Context, batch *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text += batch.String()
	for _, resource := range batch.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
	return &otlp.ExportTraceServiceResponse{}, nil
}

// collect starts a collector, and names it in the variables of the gaskets that follow.
func collect(t *testing.T, protocol string) *collector {
	c := &collector{}
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
	t.Setenv("OTEL_SERVICE_NAME", "front-door")
	if protocol == "grpc" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server := grpc.NewServer()
		otlp.RegisterTraceServiceServer(server, c)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())
		return c
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var batch otlp.ExportTraceServiceRequest
		if body, _ := io.ReadAll(r.Body); r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &batch) != nil {
			t.Errorf("the collector got %q at %s", body, r.URL)
		}
		_, _ = c.Export(r.Context(), &batch)
	}))
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	return c
}

// atExit stops gasket, which must export what it has first, and returns the spans in the order of their start.
func (c *collector) atExit(t *testing.T, g *Gasket) []*spans.Span {
	if _ = g.Process.Signal(syscall.SIGTERM); g.Wait() != 0 {
		t.Error("gasket failed")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	slices.SortFunc(c.spans, func(a, b *spans.Span) int { return int(a.StartTimeUnixNano - b.StartTimeUnixNano) })
	return c.spans
}

func TestSpansOfARequestAndItsLegs(t *testing.T) {
	for _, protocol := range []string{"", "grpc"} {
		c := collect(t, protocol)
		r := NewRig(t, Setup{Dialect: "deepseek_v4", Replicas: 2})
		broken, good := brokenSave(t, r)
		r.Play(failingOnce(enginetest.Prefer(broken, good), 1, enginetest.Fail, 2))
		id := chatWithTrace(t, r, Body("Note the secret.", noteTools, `"model":"asked-for"`))
		var sent []string
		for _, leg := range r.Legs() {
			sent = append(sent, leg.Header.Get("Traceparent"))
		}
		got := c.atExit(t, r.Gasket)

		var names []string
		for i, span := range got {
			names = append(names, span.Name+" "+span.Status.GetCode().String())
			for _, event := range span.Events {
				names[i] += " " + event.Name
			}
			parent, own := hex.EncodeToString(got[0].SpanId), "00-"+clientsTrace+"-"+hex.EncodeToString(span.SpanId)+"-01"
			if i == 0 {
				parent = clientsSpan
			}
			if hex.EncodeToString(span.TraceId) != clientsTrace || hex.EncodeToString(span.ParentSpanId) != parent || slices.Contains(sent, own) != (i > 0) {
				t.Errorf("%v is out of place; the engines got %v", span, sent)
			}
		}
		want := []string{
			"POST /v1/chat/completions STATUS_CODE_UNSET failover rewind", "leg first STATUS_CODE_ERROR first_token",
			"leg failover STATUS_CODE_UNSET first_token", "leg rewind STATUS_CODE_UNSET first_token",
		}
		if !slices.Equal(names, want) {
			t.Fatalf("over %q the spans are %q", protocol, names)
		}
		for i, event := range got[0].Events {
			if at := event.TimeUnixNano; at < got[i+1].StartTimeUnixNano || at > got[i+2].StartTimeUnixNano {
				t.Errorf("%v is not between the starts of its two legs: %v", event, got)
			}
		}
		for text, wanted := range map[string]bool{
			id: true, "front-door": true, "asked-for": true, "bad_arguments": true, "gen_ai.usage.output_tokens": true,
			"secret": false, "High tide": false, "Save it": false, "save_note": false,
		} {
			if strings.Contains(c.text, text) != wanted {
				t.Errorf("whether the spans have %q should be %v: %s", text, wanted, c.text)
			}
		}
	}
}

func TestTracingFollowsItsVariables(t *testing.T) {
	c := collect(t, "")
	t.Setenv("OTEL_TRACES_SAMPLER", "always_off")
	r := NewRig(t, Setup{Dialect: "deepseek_v4"})
	r.Play(enginetest.Say("Hm.</think>Six."))
	chatWithTrace(t, r, Body("When?"))
	if sent := r.Legs()[0].Header.Get("Traceparent"); !strings.HasPrefix(sent, "00-"+clientsTrace) || !strings.HasSuffix(sent, "-00") || len(c.atExit(t, r.Gasket)) > 0 {
		t.Errorf("with no sampling the engine got %s, and the collector %s", sent, c.text)
	}
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "thrift")
	if g := Launch(t, "--engine", r.Engines[0].URL); g.Wait() != 2 || !strings.Contains(g.Log(), `OTEL_EXPORTER_OTLP_PROTOCOL is "thrift"`) {
		t.Errorf("the log is %s", g.Log())
	}
}

func TestChatModeIsTracedAndKeepsMadeUpNamesOutOfMetrics(t *testing.T) {
	c := collect(t, "")
	u := newChatUpstream(t, "/v1/chat/completions", listsModels("/v1/models", "one", "two"))
	g := Serve(t, "--engine", u.URL, "--mode", "chat")
	u.play(streams(saying("Six."), ending("stop")))
	for _, name := range []string{"two", "gpt-made-up-1", "gpt-made-up-2"} {
		g.Chat(Body("When?", `"model":"`+name+`"`))
	}
	testenv.Eventually(t, "the metrics", func() bool { return g.Metric("gasket_requests_total", `model="other"`) == 2 })
	if _, page := g.Get("/metrics"); strings.Contains(page, "made-up") || g.Metric("gasket_legs_total", `model="two"`) != 1 {
		t.Errorf("the metrics are %s", page)
	}
	got := c.atExit(t, g)
	if len(got) != 6 || got[1].Name != "leg first" || !strings.Contains(u.requests()[0].header.Get("Traceparent"), hex.EncodeToString(got[1].SpanId)) {
		t.Errorf("the spans are %v", got)
	}
}
