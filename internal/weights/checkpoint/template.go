package checkpoint

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// templateKey marks a text as JSON even where it is damaged, which Jinja would print as it is.
var templateKey = regexp.MustCompile(`"chat_template"\s*:`)

// Templates returns the chat template in an operator's text, and the one for requests with tools if there is one.
// The text is Jinja, or JSON: a file such as tokenizer_config.json, or the value of its chat_template.
func Templates(text string) (plain, tools string, err error) {
	var file struct {
		Template templates `json:"chat_template"`
	}
	switch value := jsontext.Value(text); {
	case templateKey.MatchString(text):
		err = json.UnmarshalRead(PythonJSON(strings.NewReader(text)), &file, lenient)
	case !value.IsValid():
		return text, "", nil
	case value.Kind() != '{':
		err = json.Unmarshal(value, &file.Template)
	}
	switch {
	case err != nil:
		return "", "", fmt.Errorf("is JSON, but its template cannot be read: %w", err)
	case file.Template.plain == "":
		return "", "", errors.New(`is JSON, but holds no "chat_template"`)
	}
	return file.Template.plain, file.Template.tools, nil
}
