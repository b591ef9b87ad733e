package wire

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"gasket/chat"
	"gasket/internal/gateway/backend"
	"gasket/internal/httpx"
)

// forwardedHeaders are all that the engine sees of a client's, so no key or cookie can reach it under any name.
var forwardedHeaders = []string{"Accept", "User-Agent", "X-Request-Id", "Traceparent", "Tracestate"}

// NewForwarder returns a handler that passes a request on to an engine, and its reply back.
// pick returns the engine's URL, with or without /v1. key may be empty.
func NewForwarder(pick func() (string, error), key string) func(http.ResponseWriter, *http.Request) error {
	transport := httpx.NewTransport()
	return func(w http.ResponseWriter, r *http.Request) (failure error) {
		address, err := pick()
		if err != nil {
			return backend.Unavailable(err)
		}
		root, err := parseRoot(address)
		if err != nil {
			return err
		}
		proxy := httputil.ReverseProxy{
			Transport:      transport,
			Rewrite:        func(r *httputil.ProxyRequest) { rewrite(r, root, key) },
			ModifyResponse: dropEngineHeaders,
			ErrorLog:       log.New(io.Discard, "", 0), // the request's own line has the failure
			ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
				failure = &chat.Error{Kind: chat.ErrEngine, Message: fmt.Sprintf("The engine at %s did not answer: %v.", root.Host, err)}
			},
		}
		proxy.ServeHTTP(w, r)
		return failure
	}
}

func rewrite(r *httputil.ProxyRequest, root *url.URL, key string) {
	r.SetURL(root)
	r.Out.URL.RawQuery = ""
	r.Out.Header = http.Header{"Content-Type": {"application/json"}}
	for _, name := range forwardedHeaders {
		if values := r.In.Header[name]; values != nil {
			r.Out.Header[name] = values
		}
	}
	authorize(r.Out, key, root.User)
}

// dropEngineHeaders keeps gasket's own answer on who may call it: vLLM allows every origin by default.
func dropEngineHeaders(response *http.Response) error {
	for name := range response.Header {
		if strings.HasPrefix(name, "Access-Control-") || name == "X-Request-Id" {
			delete(response.Header, name)
		}
	}
	return nil
}
