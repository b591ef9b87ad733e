package pyjson

import "testing"

func TestAppendSpellsAsPythonDoes(t *testing.T) {
	for raw, want := range map[string]string{
		`{"z" :1,"a":[ true,null,{}],"m":{"k":[]}}`:    `{"z": 1, "a": [true, null, {}], "m": {"k": []}}`,
		`[1.0,1e2,1E16,1e15,0.0001,0.00001,-0,-0.0]`:   `[1.0, 100.0, 1e+16, 1000000000000000.0, 0.0001, 1e-05, 0, -0.0]`,
		`[2.50,123456789012345678901234567890,-1e999]`: `[2.5, 123456789012345678901234567890, -Infinity]`,
		`"\u00e9\/<\u001f\n\"\\\ud83d\ude00"`:          `"é/<\u001f\n\"\\😀"`,
		`"\ud83d"`:                                     "\"\ufffd\"",
	} {
		got, err := Append([]byte("="), []byte(raw))
		if err != nil || string(got) != "="+want {
			t.Errorf("%s: got %s, %v; want =%s", raw, got, err, want)
		}
	}
}

func TestAppendRefusesWhatIsNotOneValue(t *testing.T) {
	for _, raw := range []string{``, `{"a":`, `[1,]`, `{} {}`, `1 x`, `{1:2}`, `}`} {
		if got, err := Append([]byte("="), []byte(raw)); err == nil || string(got) != "=" {
			t.Errorf("%q: got %q, %v", raw, got, err)
		}
	}
}
