package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"text/tabwriter"

	"gasket/dialect"
	"gasket/internal/format/bundle"
	"gasket/internal/format/spec"
	"gasket/internal/weights/hub"
	"gasket/model"
)

type dialectCommand struct {
	List   dialectListCommand   `cmd:"" help:"List the built-in dialects."`
	Show   dialectShowCommand   `cmd:"" help:"Print a built-in dialect as a file, to edit and load with --dialect."`
	Check  dialectCheckCommand  `cmd:"" help:"Write sample turns with a model's own template, read them back, and report each difference."`
	Derive dialectDeriveCommand `cmd:"" help:"Print the dialect that a model's chat template writes, as a file to keep or edit."`
}

// findDialect returns the built-in dialect of that name, or else loads that file. For "" it returns nil.
func findDialect(value string) (*dialect.Dialect, error) {
	d, unknown := dialect.Named(value)
	if unknown == nil || value == "" {
		return d, nil
	}
	file, err := os.Open(value)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, usageError{fmt.Errorf("%w, or give a dialect file that exists", unknown)}
	} else if err != nil {
		return nil, usageError{err}
	}
	defer func() { _ = file.Close() }()
	if d, err = dialect.Load(file); err != nil {
		return nil, usageError{fmt.Errorf("%s: %w", value, err)}
	}
	return d, nil
}

type dialectListCommand struct{}

func (dialectListCommand) Run(term *console) error {
	table := tabwriter.NewWriter(term.out, 0, 0, 2, ' ', 0)
	for _, name := range dialect.Names() {
		d, err := dialect.Named(name)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%s\n", name, d.Description())
	}
	return table.Flush()
}

type dialectShowCommand struct {
	Name string `arg:"" help:"A name from gasket dialect list."`
}

func (c *dialectShowCommand) Run(term *console) error {
	d, err := dialect.Named(c.Name)
	if err != nil {
		return usageError{err}
	}
	_, err = io.WriteString(term.out, d.Source())
	return err
}

type dialectCheckCommand struct{ modelFlags }

func (c *dialectCheckCommand) Run(ctx context.Context, term *console) error {
	m, err := c.open(ctx, hub.FromEnv(term.err), "dialect check")
	if err != nil {
		return err
	}
	name, results := m.Dialect().Name(), m.Check()
	var read, different int
	for _, result := range results {
		printChecked(term.out, result)
		if result.Differences != nil {
			different++
		} else if result.Skipped == "" {
			read++
		}
	}
	if different > 0 {
		fmt.Fprintf(term.out, "\nThe dialect %s does not fit this model: %d of %d sample turns differ.\n", name, different, len(results))
		return errFinding
	}
	// A dialect with no calls has few samples to read.
	if calls := (*spec.Handle)(m.Dialect()).Dialect().HasCalls(); read == 0 || calls && 2*read < len(results) {
		_, err = fmt.Fprintf(term.out, "\nThe dialect %s is not proved: nothing speaks against it, but %d of %d sample turns were skipped.\n", name, len(results)-read, len(results))
		return err
	}
	_, err = fmt.Fprintf(term.out, "\nThe dialect %s fits this model: %d sample turns read back exactly, and %d were skipped.\n", name, read, len(results)-read)
	return err
}

type dialectDeriveCommand struct {
	Model                     string `help:"A model folder, a GGUF file or a Hub id. Its vocabulary shows which text is one marker." placeholder:"DIR|HUB_ID|FILE.gguf"`
	ChatTemplate              string `help:"A Jinja chat template, alone or in place of the model's." placeholder:"FILE|TEXT"`
	DefaultChatTemplateKwargs string `help:"Template variables, if they change how the model writes." placeholder:"JSON"`
}

func (c *dialectDeriveCommand) Run(ctx context.Context, term *console) error {
	if c.Model == "" && c.ChatTemplate == "" {
		return usageError{errors.New("dialect derive needs --model or --chat-template")}
	}
	flags := modelFlags{ChatTemplate: c.ChatTemplate, DefaultChatTemplateKwargs: c.DefaultChatTemplateKwargs}
	options, err := flags.options()
	var path string
	if err == nil && c.Model != "" {
		path, err = hub.FromEnv(term.err).Model(ctx, c.Model)
	}
	if err != nil {
		return err
	}
	d, err := bundle.Derive(path, bundle.Options(options))
	if err != nil {
		return fmt.Errorf("no dialect can be derived: %w", err)
	}
	_, err = io.WriteString(term.out, d.Source())
	return err
}

func printChecked(out io.Writer, result model.Checked) {
	switch {
	case result.Skipped != "":
		fmt.Fprintf(out, "skip  %s: %s\n", result.Sample, result.Skipped)
	case result.Differences == nil:
		fmt.Fprintf(out, "ok    %s\n", result.Sample)
	default:
		fmt.Fprintf(out, "FAIL  %s\n", result.Sample)
		if result.Output != "" {
			fmt.Fprintf(out, "        the template writes %q\n", result.Output)
		}
		for _, difference := range result.Differences {
			fmt.Fprintf(out, "        %s\n", difference)
		}
	}
}
