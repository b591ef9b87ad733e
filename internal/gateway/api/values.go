package api

import "gasket/chat"

// checkValues bounds the free-form JSON that later becomes a tree, at some hundred bytes for each value of two.
func checkValues(req *chat.Request, limit int) error {
	left := limit
	over := func(field string) error {
		return chat.BadRequest(field, "%s is beyond the limit of %d JSON values in a request's schemas and arguments (--max-values).", field, limit)
	}
	for i := range req.Tools {
		if left -= countValues(req.Tools[i].Parameters); left < 0 {
			return over("tools")
		}
	}
	if left -= countValues(req.Format.Schema); left < 0 {
		return over("response_format")
	}
	if req.Format.Kind == chat.FormatStructuralTag {
		if left -= countValues(req.Format.Source); left < 0 {
			return over("structured_outputs")
		}
	}
	if left -= countValues(req.TemplateArgs); left < 0 {
		return over("chat_template_kwargs")
	}
	for i := range req.Messages {
		for _, call := range req.Messages[i].Calls {
			if left -= countValues(call.Arguments); left < 0 {
				return over("messages")
			}
		}
	}
	return nil
}

// countValues counts the members and elements in text that need not be valid JSON. An empty object or array has one.
func countValues[Text ~string | ~[]byte](text Text) (values int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && (c == ',' || c == '[' || c == '{'):
			values++
		}
	}
	return values
}
