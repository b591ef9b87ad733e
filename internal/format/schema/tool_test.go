package schema

import "testing"

func TestOnlyAStrictToolDemandsAKeyThatItDoesNotDescribe(t *testing.T) {
	const ghost = `"properties":{"port":{"type":"string"}},"required":["port","ghost"]`
	for _, c := range []struct {
		schema, arguments string
		strict, valid     bool
	}{
		{`{` + ghost + `}`, `{"port":"Oban"}`, false, true},
		{`{` + ghost + `}`, `{"ghost":1}`, false, false},
		{`{` + ghost + `}`, `{"port":"Oban"}`, true, false},
		{`{` + ghost + `,"allOf":[{"properties":{"ghost":{"type":"integer"}}}]}`, `{"port":"Oban"}`, false, false},
	} {
		if err := OfTool([]byte(c.schema), c.strict, Limits{}).Check([]byte(c.arguments)); (err == nil) != c.valid {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}
