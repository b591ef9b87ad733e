package responses

import (
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/apitest"
)

// updated returns a request whose history ends in updates with these members.
func updated(members ...string) string {
	var updates strings.Builder
	for _, member := range members {
		updates.WriteString(`,{"type":"configuration_update",` + member + `}`)
	}
	return `{"text":{"format":{"type":"json_object"}},"input":[{"role":"user","content":"Hi"},{"role":"assistant","content":"Yes"}` + updates.String() + `],
		"reasoning":{"effort":"high"},"tools":[{"name":"a"},{"type":"namespace","name":"n","tools":[{"name":"b"},{"name":"c"}]},{"type":"shell"}]}`
}

func TestTheLastUpdateOfASettingHolds(t *testing.T) {
	const schema = `"text":{"format":{"type":"json_schema","name":"n","schema":{}}}`
	req := apitest.Decode(t, API, updated(`"reasoning":{"effort":"low"}`, `"reasoning":{"effort":"none"},`+schema, `"reasoning":{}`))
	apitest.Equal(t, req.Effort, "none")
	apitest.Equal(t, string(req.Format.Schema), "{}")
	req = apitest.Decode(t, API, updated(schema, `"text":{"format":{"type":"text"}}`))
	apitest.Equal(t, req.Effort, "high")
	apitest.Equal(t, req.Format, chat.Format{})
	apitest.Equal(t, apitest.Decode(t, API, updated(`"reasoning":{"effort":"low"}`)).Format.Kind, chat.FormatJSONObject)
}

func TestUpdatesOfTools(t *testing.T) {
	const (
		addNew  = `"tools":{"add":[{"definition":{"type":"function","name":"new"}}]}`
		defined = "This tool can now be called:\n" + `{"name":"new","description":""}`
	)
	for _, c := range []struct {
		updates      []string
		tools, words string
	}{
		{[]string{addNew}, "a n__b n__c shell new", defined},
		{[]string{addNew, `"tools":{"remove":[{"type":"function","name":"new"}]}`}, "a n__b n__c shell", defined + "The tool new can no longer be called."},
		{[]string{`"tools":{"remove":[{"type":"namespace","name":"n"},{"type":"shell"},{"type":"web_search"}]}`}, "a", ""},
		{[]string{`"tools":{"replace":[]}`, `"tools":{"add":[{"reference":{"type":"function","namespace":"n","name":"c"}}]}`}, "n__c", ""},
		{[]string{`"tools":{"replace":[{"reference":{"type":"function","name":"a"}},{"definition":{"name":"new"}}]}`}, "a new", defined},
	} {
		req := apitest.Decode(t, API, updated(c.updates...))
		var tools []string
		for _, tool := range req.Tools {
			tools = append(tools, tool.Name)
		}
		var words strings.Builder
		for _, message := range req.Messages[2:] {
			words.WriteString(message.Content)
		}
		apitest.Equal(t, [2]string{strings.Join(tools, " "), words.String()}, [2]string{c.tools, c.words})
	}
	req := apitest.Decode(t, API, updated(`"tools":{"replace":[{"definition":{"name":"a","description":"Newer."}}]}`))
	apitest.Equal(t, req.Tools, []chat.Tool{{Name: "a", Description: "Newer."}})
	apitest.Refuses(t, API, map[string]string{
		updated(`"tools":{"add":[{"reference":{"type":"function","name":"absent"}}]}`): "input[2].tools.add[0].reference",
		updated(`"tools":{"add":[{"type":"function","name":"bare"}]}`):                 "input[2].tools.add[0].definition",
	})
}
