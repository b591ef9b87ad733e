package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	maxTries     = 5
	maxRedirects = 10
	// maxPause is twice the five minutes over which the Hub counts requests.
	maxPause = 10 * time.Minute
)

var errOffline = errors.New("it is not in the cache, and HF_HUB_OFFLINE is set")

// transientError is a failure that another try may get past.
type transientError struct {
	error
	// pause is how long the hub asked us to wait.
	pause time.Duration
	// advanced says that the try got somewhere, and so does not count.
	advanced bool
}

func (e *transientError) Unwrap() error { return e.error }

func (c *Client) retry(ctx context.Context, try func() error) error {
	// A link that drops every few bytes still comes to an end.
	const maxResumes = 200
	for failures, resumes := 0, 0; ; {
		err := try()
		failure, transient := errors.AsType[*transientError](err)
		if !transient {
			return err
		}
		if failures++; failure.advanced && resumes < maxResumes {
			failures, resumes = 1, resumes+1
		}
		if failures == maxTries {
			return fmt.Errorf("%w (after %d tries)", err, maxTries)
		}
		if failure.pause > patience(ctx) {
			return fmt.Errorf("%w: try again in %s", err, failure.pause)
		}
		if failure.pause > 0 {
			c.Log.Warn("waiting as the hub asks", "for", failure.pause, "reason", err)
		}
		if err := sleep(ctx, max(c.Backoff<<(failures-1), failure.pause)); err != nil {
			return fmt.Errorf("%w (%w)", failure.error, err)
		}
	}
}

// patience is the longest pause that another try can follow.
func patience(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(max(time.Until(deadline), 0), maxPause)
	}
	return maxPause
}

// spentQuota matches a limit with no requests left in a RateLimit header, such as "api";r=0;t=55.
var spentQuota = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

// askedPause is how long a refusal says to wait. Every reply has RateLimit, so it counts only where it is the cause.
func askedPause(reply *http.Response) time.Duration {
	seconds, _ := strconv.ParseInt(reply.Header.Get("Retry-After"), 10, 32)
	if reply.StatusCode == http.StatusTooManyRequests {
		for _, match := range spentQuota.FindAllStringSubmatch(strings.Join(reply.Header.Values("RateLimit"), ","), -1) {
			reset, _ := strconv.ParseInt(match[1], 10, 32)
			seconds = max(seconds, reset+1) // The time left is rounded.
		}
	}
	return time.Duration(seconds) * time.Second
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type request struct {
	method, address string
	// from is the offset of the first byte wanted.
	from int64
}

// do makes one request, and hands a successful reply to use.
func (c *Client) do(ctx context.Context, r request, use func(*http.Response) error) error {
	if c.Offline {
		return errOffline
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(c.Timeout, func() { cancel(fmt.Errorf("no answer for %s", c.Timeout)) })
	defer silence.Stop()

	req, err := http.NewRequestWithContext(ctx, r.method, r.address, nil)
	if err != nil || req.URL.Host == "" {
		return errors.New("HF_ENDPOINT is not an address such as " + defaultEndpoint)
	}
	req.Close = true // A few requests at start-up are no reason to hold a connection while serving.
	req.Header.Set("User-Agent", "gasket")
	req.Header.Set("Accept-Encoding", "identity")
	if c.Token != "" && !c.Anonymous {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if r.from > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", r.from))
	}
	reply, err := (&http.Client{CheckRedirect: checkRedirect}).Do(req)
	if err != nil {
		return c.broken(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode >= http.StatusBadRequest {
		return c.refusal(reply)
	}
	reply.Body = &watchedBody{reply.Body, c, silence}
	return use(reply)
}

// checkRedirect keeps the token to the hub. net/http would pass it to subdomains and other ports.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		if next.Method == http.MethodHead {
			// It is the hub's own reply that describes a file.
			return http.ErrUseLastResponse
		}
		next.Header.Del("Authorization")
	}
	return nil
}

// watchedBody puts off the timeout for as long as bytes come.
type watchedBody struct {
	io.ReadCloser
	client  *Client
	silence *time.Timer
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.silence.Reset(b.client.Timeout)
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.client.broken(err)
	}
	return n, err
}

// broken leaves out the address, which after a redirect holds a signature.
func (c *Client) broken(err error) error {
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		err = withAddress.Err
	}
	return &transientError{error: fmt.Errorf("%s: %w", c.host(), err)}
}

func (c *Client) refusal(reply *http.Response) error {
	err := fmt.Errorf("%s answered %d %s", c.host(), reply.StatusCode, http.StatusText(reply.StatusCode))
	switch status, code := reply.StatusCode, reply.Header.Get("X-Error-Code"); {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return &transientError{error: err, pause: askedPause(reply)}
	case code == "RevisionNotFound":
		return fmt.Errorf("%w: the model has no such revision", err)
	case c.Anonymous:
		return fmt.Errorf("%w: check the name; if the model is private or gated, unset HF_HUB_DISABLE_IMPLICIT_TOKEN, which keeps any token from being sent", err)
	case code == "GatedRepo":
		return fmt.Errorf("%w: the model is gated; accept its terms on its page, and set HF_TOKEN", err)
	case c.Token == "":
		return fmt.Errorf("%w: check the name, and set HF_TOKEN if the model is private or gated", err)
	}
	return fmt.Errorf("%w: check the name, and that the token in HF_TOKEN or from hf auth login may read it", err)
}

// host names the hub without any password that its address holds.
func (c *Client) host() string {
	if address, err := url.Parse(c.Endpoint); err == nil {
		return address.Host
	}
	return "the hub"
}
