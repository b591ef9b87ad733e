package report

import (
	_ "embed"
	"html/template"
	"io"

	"gasket/internal/bench/result"
	"gasket/internal/escape"
)

//go:embed page.html
var pageSource string

// HTML writes one page that needs nothing else, and runs no script.
func HTML(out io.Writer, r *result.Result) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"plain": escape.Terminal,
		"next":  func(i int) int { return i + 1 },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	return page.Execute(out, struct {
		*document
		Result *result.Result
		Charts []chart
	}{layOut(r), r, chartsOf(r)})
}
