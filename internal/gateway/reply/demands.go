package reply

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/schema"
	"gasket/internal/gateway/telemetry"
)

// demands are the schemas that a request does not let a reply fail: its format's, and those of its strict tools.
type demands struct {
	request *chat.Request
	limits  schema.Limits
	// answer is kept if it has to be JSON.
	answer []byte
	tools  map[string]*schema.Schema
}

func (d *demands) wantsJSON() bool {
	return d.request.Format.Kind == chat.FormatJSONObject || d.request.Format.Kind == chat.FormatJSONSchema
}

func (d *demands) see(content string) {
	if d.wantsJSON() {
		d.answer = append(d.answer, content...)
	}
}

func (d *demands) checkCall(call chat.Call) error {
	tool := d.request.Tool(call.Name)
	if !IsStrict(tool) {
		return nil
	}
	if d.tools[call.Name] == nil {
		d.tools[call.Name] = schema.New(tool.Parameters, d.limits).Strict()
	}
	return d.tools[call.Name].Check([]byte(call.Arguments))
}

// checkAnswer asks of an answer that is not whole only that it could have become JSON.
func (d *demands) checkAnswer(isWhole bool) error {
	switch {
	case !d.wantsJSON():
		return nil
	case !isWhole:
		decoder := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimSuffix(d.answer, []byte("\ufffd"))), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		if err := decoder.SkipValue(); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return schema.ErrNotJSON
		}
		return nil
	case d.request.Format.Kind == chat.FormatJSONObject:
		return schema.New([]byte(`{"type":"object"}`), d.limits).Check(d.answer)
	}
	return schema.New(d.request.Format.Schema, d.limits).Strict().Check(d.answer)
}

// IsStrict reports whether the client would rather have an error than a wrong call of the tool, which may be nil.
func IsStrict(tool *chat.Tool) bool { return tool != nil && tool.Strict && !tool.Adapted }

// FailFormat ends the reply in an error, because its answer is not in the request's format.
func (w *Writer) FailFormat(reason error) {
	field := FormatField(w.request.Format.Kind)
	w.fail(telemetry.FormatUnmet, field, fmt.Sprintf("%s is not met by the model's answer: %v.", field, reason))
}

// FailCall ends the reply in an error, in place of a wrong call of the named tool if that is strict. It reports whether it did.
func (w *Writer) FailCall(name string, reason error) bool {
	isStrict := IsStrict(w.request.Tool(name))
	if isStrict {
		w.fail(telemetry.StrictUnmet, "tools", fmt.Sprintf("The model's call of the strict tool %q does not meet its schema: %v.", name, reason))
	}
	return isStrict
}

func (w *Writer) fail(guard, field, message string) {
	if w.ended = true; w.failure == nil {
		w.report.Guards.Add(guard)
		w.failure = &chat.Error{Kind: chat.ErrEngine, Param: field, Message: message}
	}
}

// FormatField returns the request field that asks for such a format.
func FormatField(kind chat.FormatKind) string {
	if kind == chat.FormatJSONObject || kind == chat.FormatJSONSchema {
		return "response_format"
	}
	return "structured_outputs"
}
