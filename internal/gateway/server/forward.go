package server

import (
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"gasket/chat"
)

// forward reads the body first, so that it is under the same limits as any other.
func (s *Server) forward(x *exchange) error {
	if s.options.Forward == nil {
		return errNoRoute
	}
	// Not pooled: the transport may still read it after the reply has ended.
	var body bytes.Buffer
	if err := x.readBody(&body); err != nil {
		return err
	}
	r := x.r.Clone(x.r.Context())
	r.URL.Path, r.URL.RawPath = x.path, ""
	r.Header.Del("Content-Encoding")
	r.Header.Set("X-Request-Id", x.id)
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(&body), int64(body.Len()), nil
	w := &handlerWriter{x: x}
	s.options.Forward.ServeHTTP(w, r)
	return w.err
}

// handlerWriter is the ResponseWriter of an injected handler. It notes the status, and drops a client that stops reading.
type handlerWriter struct {
	x   *exchange
	err error
}

func (w *handlerWriter) Header() http.Header         { return w.x.w.Header() }
func (w *handlerWriter) Unwrap() http.ResponseWriter { return w.x.w }

func (w *handlerWriter) WriteHeader(status int) {
	if w.x.allowWrites(0); status >= http.StatusOK {
		w.x.status = status
	}
	w.x.w.WriteHeader(status)
}

func (w *handlerWriter) Write(p []byte) (int, error) {
	if w.x.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	w.x.allowWrites(0)
	return w.x.w.Write(p)
}

// forwardedHeaders are all that the engine sees of a client's, so no key or cookie can reach it under any name.
var forwardedHeaders = []string{"Accept", "User-Agent", "X-Request-Id", "Traceparent", "Tracestate"}

// NewForwarder returns a handler for Options.Forward that passes a request on to an engine.
// pick returns the engine's URL, with or without /v1, or a *chat.Error. engineKey may be empty.
func NewForwarder(pick func() (string, error), engineKey string) http.Handler {
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 64,
		// Below uvicorn's five seconds, so that a request never meets a connection as it closes.
		IdleConnTimeout:    4 * time.Second,
		DisableCompression: true,
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		engine, err := pickURL(pick)
		if err != nil {
			failForward(w, err)
			return
		}
		proxy := httputil.ReverseProxy{
			Transport:      transport,
			Rewrite:        func(r *httputil.ProxyRequest) { rewrite(r, engine, engineKey) },
			ModifyResponse: dropEngineHeaders,
			ErrorLog:       log.New(io.Discard, "", 0), // the request's own line has the failure
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
				failForward(w, refusal(chat.ErrEngine, "The engine at %s did not answer: %v.", engine.Host, err))
			},
		}
		proxy.ServeHTTP(w, r)
	})
}

func pickURL(pick func() (string, error)) (*url.URL, error) {
	address, err := pick()
	if err != nil {
		return nil, refusal(chat.ErrUnavailable, "%s", err)
	}
	engine, err := url.Parse(strings.TrimSuffix(strings.TrimSuffix(address, "/"), "/v1"))
	if err != nil {
		return nil, refusal(chat.ErrInternal, "The engine's URL is not valid.")
	}
	return engine, nil
}

func rewrite(r *httputil.ProxyRequest, engine *url.URL, engineKey string) {
	r.SetURL(engine)
	r.Out.URL.RawQuery = engine.RawQuery
	r.Out.Header = http.Header{"Content-Type": {"application/json"}}
	for _, name := range forwardedHeaders {
		if values := r.In.Header[name]; values != nil {
			r.Out.Header[name] = values
		}
	}
	if engineKey != "" {
		r.Out.Header.Set("Authorization", "Bearer "+engineKey)
	} else if engine.User != nil {
		password, _ := engine.User.Password()
		r.Out.SetBasicAuth(engine.User.Username(), password)
	}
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

// failForward hands err to the server, which gives it the client's shape.
func failForward(w http.ResponseWriter, err error) {
	if handlerWriter, ok := w.(*handlerWriter); ok {
		handlerWriter.err = err
	} else {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}
