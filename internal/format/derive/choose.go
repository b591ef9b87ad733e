package derive

import (
	"errors"
	"fmt"
	"strings"

	"gasket/internal/format/spec"
)

// Choice is the dialect for a model.
type Choice struct {
	*spec.Dialect
	// Displaced says why the family that the files show was not taken, if it was not.
	Displaced error
	// Untried says why the family could not be proved, if so. The renderer has its own say on such a template.
	Untried error
}

// Choose returns the family that the evidence shows, if it passes the proof, and otherwise a derived dialect.
func Choose(source Source, evidence spec.Evidence) (Choice, error) {
	known, unknown := spec.Detect(evidence)
	if unknown != nil {
		d, err := Derive(source)
		if err != nil {
			return Choice{}, fmt.Errorf("%w, and none can be derived: %w", unknown, err)
		}
		if !d.HasCalls() && !d.HasReasoning() {
			return Choice{}, fmt.Errorf("%w, and its template writes neither calls nor reasoning", unknown)
		}
		return Choice{Dialect: d}, nil
	}
	t, err := tryAs(known, source)
	if err != nil {
		return Choice{Dialect: known, Untried: err}, nil
	}
	worst := t.Prove(known).Worst()
	if worst.Verdict <= Exact {
		return Choice{Dialect: known}, nil
	}
	failure := fmt.Errorf("it shows the signs of %s, but %w", known.Name, worst)
	derived, err := t.Derive()
	switch {
	case err != nil && worst.Verdict == Misread && !errors.Is(err, errProse):
		return Choice{}, fmt.Errorf("%w; and no dialect can be derived: %w", failure, err)
	case err != nil:
		return Choice{Dialect: known}, nil //nolint:nilerr // It reads every turn rightly.
	}
	// The family's file knows how its models go wrong, which no template shows.
	padded := known.PaddedAs(derived)
	if padded.Calls.AfterText = known.Calls.AfterText || derived.Calls.AfterText; t.Prove(padded).Worst().Verdict < min(worst.Verdict, Mended) {
		return Choice{Dialect: padded}, nil
	}
	if worst.Verdict == Spaced || worst.Verdict == Mended && t.Prove(derived).Worst().Verdict == Mended {
		return Choice{Dialect: known}, nil
	}
	return Choice{Dialect: derived, Displaced: failure}, nil
}

// Derive tries a template, and returns the dialect that it writes.
func Derive(source Source) (*spec.Dialect, error) {
	t, err := Try(source)
	if err != nil {
		return nil, err
	}
	return t.Derive()
}

// Prove returns the report on a dialect. If the template cannot be tried, every sample is skipped.
func Prove(d *spec.Dialect, source Source) (report Report) {
	t, err := tryAs(d, source)
	if err == nil {
		return t.Prove(d)
	}
	for _, sample := range samples(d) {
		report = append(report, Result{Sample: sample, Reasons: []string{err.Error()}})
	}
	return report
}

// tryAs tries a template with the edits that a dialect makes to it.
func tryAs(d *spec.Dialect, source Source) (*Template, error) {
	for _, edit := range d.Prompt.Edits {
		source.Template = strings.ReplaceAll(source.Template, edit.From, edit.To)
	}
	return Try(source)
}
