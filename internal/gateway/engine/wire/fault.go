package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"gasket/internal/gateway/engine"
	"gasket/internal/httpx"
)

// Fault is an error in an engine's own words, which may quote the prompt or the output.
type Fault struct {
	Status  int
	Message string
}

func (f *Fault) Error() string { return fmt.Sprintf("HTTP %d", f.Status) }

// ErrMalformed is an event that is not what the engine's route sends.
var ErrMalformed = errors.New("it sent an event that gasket cannot read")

// ReadFault reads an error event or body, in any engine's shape.
func ReadFault(data []byte) *Fault { return readFault(http.StatusInternalServerError, data) }

func readFault(status int, data []byte) *Fault {
	fault := &Fault{Status: status}
	for key, value := range Members(data) {
		switch string(key) {
		case "error", "message", "detail":
			if value[0] == '{' {
				return readFault(status, value)
			}
			fault.Message = string(AppendString(nil, value))
		case "code", "status_code":
			if code, ok := Int(value); ok && code >= http.StatusBadRequest && code < 600 {
				fault.Status = code
			}
		}
	}
	return fault
}

var (
	overflowWords = []string{
		"maximum context length", "maximum model length", "max_tokens must be at least 1", // vLLM
		"longer than the model's context length", "requested token count exceeds", "exceeds the maximum allowed length", "too long after expanding", // SGLang
		"exceeds the available context size", // llama.cpp
	}
	// promptCount finds the prompt's length in each of those messages.
	promptCount  = regexp.MustCompile(`(?:[Ii]nput \(|[Ii]nput length \(|request \(|prompt \(length |contains (?:at least )?|=> )(\d+)|(\d+) tokens from the input`)
	grammarWords = []string{"grammar", "ebnf", "structural", "structured output", "structured_output", "guidance"}
)

// Errorf makes an error that names this engine.
func (c *Client) Errorf(cause engine.Cause, format string, args ...any) *engine.Error {
	return &engine.Error{Cause: cause, Address: c.Address, Message: fmt.Sprintf(format, args...)}
}

// explain says what a fault means for a leg.
func (c *Client) explain(fault *Fault, leg *engine.Leg) *engine.Error {
	// Only the engine's own words count, not what it quotes.
	words := strings.ToLower(withoutQuotes(fault.Message))
	says := func(phrase string) bool { return strings.Contains(words, phrase) }
	cause := engine.Failed
	switch {
	case says("failed to parse input"):
		return c.Errorf(engine.BadOutput, "it gave up on output that is not valid UTF-8")
	case says("context size has been exceeded"):
		cause = engine.Crowded
	case fault.Status == http.StatusTooManyRequests, fault.Status == http.StatusServiceUnavailable:
		cause = engine.Busy
	case slices.ContainsFunc(overflowWords, says):
		cause = engine.Overflow
	case leg.Grammar != nil && slices.ContainsFunc(grammarWords, says) && !isPassing(fault.Status):
		cause = engine.GrammarRefused
	// vLLM has these words both for a token that its grammar refuses and for a failed load from a KV connector.
	case leg.Grammar != nil && words == "internal server error":
		cause = engine.Unexplained
	case fault.Status == http.StatusBadRequest, fault.Status == http.StatusRequestEntityTooLarge, fault.Status == http.StatusUnprocessableEntity:
		cause = engine.Rejected
	}
	failure := c.Errorf(cause, "%s", c.describe(fault))
	failure.Whole, failure.Status = c.quote(fault), fault.Status
	if match := promptCount.FindStringSubmatch(failure.Whole); match != nil && cause == engine.Overflow {
		failure.PromptTokens, _ = strconv.Atoi(match[1] + match[2]) // These are digits.
	}
	return failure
}

// isPassing reports whether the status says that the same request may succeed later.
func isPassing(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status > http.StatusNotImplemented
}

// quote returns the engine's words for the client whose request they may quote, or nothing if describe says it better.
func (c *Client) quote(fault *Fault) string {
	const limit = 1000
	words := strings.TrimRight(fault.Message, " .\n")
	// A refusal of the key may show a part of it.
	isAboutKey := fault.Status == http.StatusUnauthorized || fault.Status == http.StatusForbidden || c.key != "" && strings.Contains(words, c.key)
	if words == "" || isAboutKey || fault.Status/100 == 3 {
		return ""
	}
	if len(words) > limit {
		words = words[:limit] + "..."
	}
	return fmt.Sprintf("%s (HTTP %d)", strings.ToValidUTF8(words, ""), fault.Status)
}

// describe returns as much of a fault as may be logged.
func (c *Client) describe(fault *Fault) string {
	words := withoutQuotes(fault.Message)
	switch {
	case fault.Status == http.StatusUnauthorized && c.key == "":
		words = "it wants a key; give it with --engine-key"
	case fault.Status == http.StatusUnauthorized:
		words = "it refused the key given with --engine-key"
	case fault.Status/100 == 3:
		words = "a redirect, which gasket does not follow; give the final URL"
	case words == "" || c.key != "" && strings.Contains(fault.Message, c.key):
		words = http.StatusText(fault.Status)
	}
	return fmt.Sprintf("%s (HTTP %d)", words, fault.Status)
}

// withoutQuotes keeps a message up to the first place where it could begin to quote the request or the output.
func withoutQuotes(message string) string {
	const limit = 300
	afterLetter := false
	for i, r := range message {
		opensQuote := strings.ContainsRune(":\"`[{<", r) || r == '\'' && !afterLetter
		if opensQuote || r > unicode.MaxASCII || unicode.IsControl(r) || i >= limit {
			message = message[:i]
			break
		}
		afterLetter = unicode.IsLetter(r)
	}
	return strings.TrimRight(message, " .,(")
}

// broken explains a connection that failed, unless the caller gave up first.
func (c *Client) broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return c.Errorf(engine.Failed, "it closed the connection before it had finished")
	}
	failure := c.Errorf(engine.Failed, "%v", httpx.ExplainLookup(err))
	if step, ok := errors.AsType[*net.OpError](err); ok {
		failure.Unsent = step.Op == "dial"
	}
	// The resolver keeps only the words of its cause.
	if failure.Unsent && strings.Contains(err.Error(), syscall.EMFILE.Error()) {
		failure.Cause, failure.Status = engine.Busy, http.StatusTooManyRequests
		failure.Message = "gasket cannot connect, since it has reached its limit on open files (ulimit -n)"
	}
	return failure
}
