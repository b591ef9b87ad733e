package probe

import (
	"context"
	"net/http"

	"gasket/chat"
	"gasket/internal/format/spec"
	"gasket/internal/ops/client"
	"gasket/internal/ops/fingerprint"
	"gasket/internal/ops/markup"
)

// session is one pass through the checks.
type session struct {
	client    *client.Client
	maxTokens int
	who       fingerprint.Report
	// dialect is nil if it is not known.
	dialect *spec.Dialect
	leaks   *markup.Finder

	// history holds every exchange that succeeded.
	history []exchange
	// These are kept by one check for later ones.
	answer, puzzle, control exchange
	toolsRefused            bool
	// obedient is set once the model has made a call exactly as told, so that a bad one is less likely its own.
	obedient bool
}

type exchange struct {
	request *client.Request
	*client.Reply
}

// ask sends a request at temperature 0.
func (s *session) ask(ctx context.Context, request client.Request) exchange {
	request.Greedy = true
	if request.MaxTokens == 0 {
		request.MaxTokens = s.maxTokens
	}
	x := exchange{&request, s.client.Send(ctx, &request)}
	if x.Err == nil {
		s.history = append(s.history, x)
	}
	return x
}

// streamed returns the same request for a stream.
func (x exchange) streamed() client.Request {
	request := *x.request
	request.Stream = true
	return request
}

func (x exchange) cut() bool { return x.Finish == chat.FinishLength }

func (x exchange) refused() bool {
	return x.Err != nil && (x.Err.Status == http.StatusBadRequest || x.Err.Status == http.StatusUnprocessableEntity)
}

// failure judges a request that failed. The diagnosis applies if the server itself gave the error.
func (x exchange) failure(d diagnosis) Result {
	switch {
	case x.Err.Status == http.StatusTooManyRequests:
		return notShown("the server is busy: %v", x.Err)
	case x.Err.Cause == client.TimedOut:
		return notShown("%v", x.Err)
	case x.Err.Cause == client.Unreachable, x.Err.Status > http.StatusNotImplemented:
		d = unclear
	}
	return x.fault(d, "a request limited to %d tokens failed: %v", x.request.MaxTokens, x.Err)
}

// leak returns the markup in a reply's text, if there is any.
func (s *session) leak(x exchange) string {
	if marker := s.leaks.Find(x.Content, x.cut()); marker != "" {
		return marker
	}
	return s.leaks.Find(x.Reasoning, x.cut() && x.Content == "")
}

// hiddenTokens returns a low estimate of the tokens that were generated and not delivered, if the usage allows one.
func (x exchange) hiddenTokens() (count int, known bool) {
	const framing = 10
	known = x.Usage.Completion > 0 && (x.Reasoning == "" || x.Usage.Reasoning > 0)
	return x.Usage.Completion - x.Usage.Reasoning - len(x.Content)/2 - framing, known
}
