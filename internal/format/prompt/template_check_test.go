package prompt_test

import (
	"slices"
	"testing"

	"gasket/dialect"
	"gasket/internal/format/spec"
	"gasket/model"
)

func (r release) check(t *testing.T, name string) (read int, different []model.Checked) {
	t.Helper()
	d, err := dialect.Named(name)
	if err != nil {
		t.Fatal(err)
	}
	m, err := model.New(map[string]string{"bos_token": "<bos>", "eos_token": "<eos>"}, model.Options{Dialect: d, ChatTemplate: r.source(t)})
	if err != nil {
		t.Fatal(err)
	}
	for _, result := range m.Check() {
		if result.Differences != nil {
			different = append(different, result)
		} else if result.Skipped == "" {
			read++
		}
	}
	return read, different
}

func TestEveryReleasePassesItsDialectsCheck(t *testing.T) {
	eachRelease(t, slices.Concat(releases, editedReleases), func(t *testing.T, r release) {
		if read, different := r.check(t, r.family); read < 7 || different != nil {
			t.Errorf("%d samples were read, and these differ: %q", read, different)
		}
	})
}

func TestNoReleasePassesAnotherDialectsCheck(t *testing.T) {
	eachRelease(t, releases, func(t *testing.T, r release) {
		for _, d := range spec.All() {
			if d.Name == r.family || d.Prompt.Renderer != "" || !d.HasCalls() || r.tokenizer == "" {
				continue
			}
			if _, different := r.check(t, d.Name); different == nil {
				t.Errorf("it passes as %s", d.Name)
			}
		}
	})
}
