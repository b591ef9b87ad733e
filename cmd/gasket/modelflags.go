package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/codec/textfile"
	"gasket/internal/format/bundle"
	"gasket/internal/format/jinja"
	"gasket/internal/weights/checkpoint"
	"gasket/internal/weights/hub"
)

// modelFlags say which model to load, and how to prompt it.
type modelFlags struct {
	Model   string `help:"A model folder, a GGUF file or a Hub id. Only its tokenizer, configs and template are read." placeholder:"DIR|HUB_ID|FILE.gguf"`
	Dialect string `help:"The family's markup, in place of detection." placeholder:"NAME"`

	ChatTemplate              string `help:"A Jinja chat template in place of the model's: a file, or the template itself." placeholder:"FILE|TEXT"`
	DefaultChatTemplateKwargs string `help:"Template variables for requests that do not set them, such as '{\"enable_thinking\": false}'." placeholder:"JSON"`
	OverrideGenerationConfig  string `help:"Sampling defaults in place of the model's, such as '{\"temperature\": 0.6}'. max_new_tokens caps every reply." placeholder:"JSON"`

	PromptCacheMiB       int `name:"prompt-cache-mib" env:"GASKET_PROMPT_CACHE_MIB" help:"Memory for the token ids of recent prompts; 0 keeps none." default:"64"`
	MaxTemplateSteps     int `help:"The steps that a chat template may take for one prompt." default:"20000000"`
	MaxTemplateOutputMiB int `name:"max-template-output-mib" env:"GASKET_MAX_TEMPLATE_OUTPUT_MIB" help:"The text that a chat template may write for one prompt." default:"128"`
}

// options checks the flags, which needs no model.
func (f *modelFlags) options() (bundle.Options, error) {
	if f.PromptCacheMiB < 0 || f.MaxTemplateSteps < 0 || f.MaxTemplateOutputMiB < 0 {
		return bundle.Options{}, usageError{errors.New("--prompt-cache-mib and the template limits cannot be negative")}
	}
	template, err := readChatTemplate(f.ChatTemplate)
	if err != nil {
		return bundle.Options{}, usageError{err}
	}
	options := bundle.Options{
		Dialect:             f.Dialect,
		ChatTemplate:        template,
		DefaultTemplateArgs: jsontext.Value(f.DefaultChatTemplateKwargs),
		GenerationOverride:  jsontext.Value(f.OverrideGenerationConfig),
		CacheBytes:          f.PromptCacheMiB << 20,
		TemplateLimits:      jinja.Limits{Steps: f.MaxTemplateSteps, Output: f.MaxTemplateOutputMiB << 20},
	}
	if err := options.Validate(); err != nil {
		return options, usageError{err}
	}
	return options, nil
}

// load finds the model that spec names, fetching its small files if need be, and loads it.
func (f *modelFlags) load(ctx context.Context, files *hub.Client, spec string) (*bundle.Model, error) {
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	path, err := files.Model(ctx, spec)
	if err != nil {
		return nil, err
	}
	c, err := checkpoint.Open(path)
	if err != nil {
		return nil, err
	}
	return bundle.Load(c, options)
}

// readChatTemplate takes a value with Jinja's braces for the template itself, unless a file has that name.
func readChatTemplate(value string) (string, error) {
	if value == "" {
		return "", nil
	}
	source, err := textfile.Read(value)
	switch {
	case err != nil && strings.ContainsAny(value, "{}\n"):
		return value, nil
	case err != nil:
		return "", fmt.Errorf("--chat-template is neither a template nor a file that can be read: %w", err)
	case len(source) == 0:
		return "", fmt.Errorf("--chat-template: %s is empty", value)
	}
	return string(source), nil
}
