package api

import (
	"net/http"
	"strings"

	"gasket/chat"
)

// ErrorClass is how a kind of error is told to clients.
type ErrorClass struct {
	Status int
	// Type and Code are OpenAI's names, and AnthropicType is Anthropic's.
	Type, Code, AnthropicType string
}

const invalidRequest = "invalid_request_error"

var errorClasses = map[chat.ErrorKind]ErrorClass{
	chat.ErrBadRequest:      {http.StatusBadRequest, invalidRequest, "invalid_request", invalidRequest},
	chat.ErrContextOverflow: {http.StatusBadRequest, invalidRequest, "context_length_exceeded", invalidRequest},
	chat.ErrUnauthorized:    {http.StatusUnauthorized, invalidRequest, "invalid_api_key", "authentication_error"},
	chat.ErrForbidden:       {http.StatusForbidden, invalidRequest, "forbidden", "permission_error"},
	chat.ErrNotFound:        {http.StatusNotFound, invalidRequest, "not_found", "not_found_error"},
	chat.ErrTooLarge:        {http.StatusRequestEntityTooLarge, invalidRequest, "request_too_large", "request_too_large"},
	chat.ErrOverloaded:      {http.StatusTooManyRequests, "rate_limit_error", "rate_limit_exceeded", "rate_limit_error"},
	chat.ErrEngine:          {http.StatusBadGateway, "server_error", "engine_error", "api_error"},
	chat.ErrUnavailable:     {http.StatusServiceUnavailable, "server_error", "unavailable", "api_error"},
}

// Classify returns the class of an error.
func Classify(err *chat.Error) ErrorClass {
	if class, ok := errorClasses[err.Kind]; ok {
		return class
	}
	return ErrorClass{http.StatusInternalServerError, "server_error", "server_error", "api_error"}
}

// FieldNames gives an API's own names for the fields that a source names as Chat Completions does.
type FieldNames map[string]string

// Of returns the error as that API's client should read it.
func (n FieldNames) Of(err *chat.Error) *chat.Error {
	renamed := *err
	renamed.Param = strings.Replace(err.Param, ".function.parameters", ".parameters", 1)
	field := err.Param
	if end := strings.IndexAny(field, ".["); end >= 0 {
		field = field[:end]
	}
	if name, ok := n[field]; ok {
		renamed.Param = name
		if rest, opens := strings.CutPrefix(err.Message, field); opens {
			renamed.Message = name + rest
		}
	}
	return &renamed
}

// OpenAIError writes the body with which OpenAI's APIs refuse a request.
func OpenAIError(b *Buffer, err *chat.Error) {
	b.Raw("{").ErrorMember(err).Raw("}")
}

// ErrorMember appends the member "error" of OpenAI's APIs.
func (b *Buffer) ErrorMember(err *chat.Error) *Buffer {
	class := Classify(err)
	return b.Raw(`"error":{"message":`).String(err.Message).Raw(`,"type":`).String(class.Type).
		Raw(`,"param":`).StringOrNull(err.Param).Raw(`,"code":`).String(class.Code).Raw("}")
}
