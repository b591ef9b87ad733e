package wire

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// secretsOf returns a replacer for an engine's credentials as an error may spell them, or nil if there are none.
func secretsOf(key string, user *url.Userinfo) *strings.Replacer {
	secrets := []string{key}
	if password, set := user.Password(); set {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)), password)
	}
	var pairs []string
	for _, secret := range secrets {
		if quoted, _ := jsontext.AppendQuote(nil, secret); secret != "" {
			escaped := string(quoted[1 : len(quoted)-1])
			for _, spelling := range []string{secret, escaped, strings.ReplaceAll(escaped, "/", `\/`), url.QueryEscape(secret)} {
				pairs = append(pairs, spelling, "[redacted]")
			}
		}
	}
	if pairs == nil {
		return nil
	}
	return strings.NewReplacer(pairs...)
}

// redact takes the secrets out of an error, which may also come inside a stream. Output that only spells one stays.
func redact(response *http.Response, secrets *strings.Replacer) error {
	body := response.Body
	switch {
	case secrets == nil:
		return nil
	case response.StatusCode >= http.StatusMultipleChoices:
		for _, values := range response.Header {
			for i := range values {
				values[i] = secrets.Replace(values[i])
			}
		}
		defer body.Close()
		data, err := io.ReadAll(io.LimitReader(body, maxReply))
		if err != nil {
			return err
		}
		response.Body = io.NopCloser(strings.NewReader(secrets.Replace(string(data))))
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream"):
		response.Body = &redactedStream{Closer: body, lines: bufio.NewReaderSize(body, maxErrorLine), secrets: secrets}
	default:
		return nil
	}
	response.ContentLength = -1
	response.Header.Del("Content-Length")
	return nil
}

const maxErrorLine = 16 << 10

var errorLine = regexp.MustCompile(`^(error:|data: ?\{ ?"(error"|object": ?"error"))`)

// redactedStream passes a stream on line by line. An error that is too long to check whole ends it.
type redactedStream struct {
	io.Closer
	lines   *bufio.Reader
	secrets *strings.Replacer
	line    []byte
	err     error
}

func (s *redactedStream) Read(p []byte) (int, error) {
	if len(s.line) == 0 && s.err == nil {
		s.line, s.err = s.lines.ReadSlice('\n')
		switch isError, isCut := errorLine.Match(s.line), len(s.line) == maxErrorLine && !bytes.HasSuffix(s.line, []byte("\n")); {
		case isError && isCut:
			s.line = nil
		case isError:
			s.line = []byte(s.secrets.Replace(string(s.line)))
		case isCut:
			s.err = nil
		}
	}
	n := copy(p, s.line)
	if s.line = s.line[n:]; len(s.line) > 0 {
		return n, nil
	}
	return n, s.err
}
