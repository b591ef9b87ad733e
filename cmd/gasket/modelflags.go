package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"gasket/internal/codec/textfile"
	"gasket/internal/format/bundle"
	"gasket/internal/weights/hub"
	"gasket/model"
)

// modelFlags say which model to load, and how to prompt it.
type modelFlags struct {
	Model   string `help:"A model folder, a GGUF file or a Hub id. Only its tokenizer, configs and template are read." placeholder:"DIR|HUB_ID|FILE.gguf"`
	Dialect string `help:"The family's markup, in place of detection: a name from gasket dialect list, or a dialect file." placeholder:"NAME|FILE"`

	ChatTemplate              string `help:"A Jinja chat template in place of the model's: a file, a JSON file that holds one, or the template itself." placeholder:"FILE|TEXT"`
	DefaultChatTemplateKwargs string `help:"Template variables for requests that do not set them, such as '{\"enable_thinking\": false}'." placeholder:"JSON"`
	OverrideGenerationConfig  string `help:"Sampling defaults in place of the model's, such as '{\"temperature\": 0.6}'. max_new_tokens caps every reply." placeholder:"JSON"`

	PromptCacheMiB       int `name:"prompt-cache-mib" env:"GASKET_PROMPT_CACHE_MIB" help:"Memory for the token ids of recent prompts; 0 keeps none." default:"64"`
	MaxTemplateSteps     int `help:"The steps that a chat template may take for one prompt." default:"20000000"`
	MaxTemplateOutputMiB int `name:"max-template-output-mib" env:"GASKET_MAX_TEMPLATE_OUTPUT_MIB" help:"The text that a chat template may write for one prompt." default:"128"`
}

// optionFlags lets the library's errors name the flag for each of its options.
var optionFlags = map[string]string{
	"Dialect": "--dialect", "ChatTemplate": "--chat-template",
	"DefaultTemplateArgs": "--default-chat-template-kwargs", "GenerationOverride": "--override-generation-config",
	"MaxTemplateSteps": "--max-template-steps", "MaxTemplateBytes": "--max-template-output-mib",
}

// options checks the flags and reads their files, which needs no model.
func (f *modelFlags) options() (options model.Options, err error) {
	if f.PromptCacheMiB < 0 || f.MaxTemplateSteps < 0 || f.MaxTemplateOutputMiB < 0 {
		return options, usageError{errors.New("--prompt-cache-mib and the template limits cannot be negative")}
	}
	options = model.Options{
		DefaultTemplateArgs: []byte(f.DefaultChatTemplateKwargs),
		GenerationOverride:  []byte(f.OverrideGenerationConfig),
		CacheBytes:          f.PromptCacheMiB << 20,
		MaxTemplateSteps:    f.MaxTemplateSteps,
		MaxTemplateBytes:    f.MaxTemplateOutputMiB << 20,
		OptionName:          func(field string) string { return optionFlags[field] },
	}
	if options.Dialect, err = findDialect(f.Dialect); err != nil {
		return options, err
	}
	if options.ChatTemplate, err = readChatTemplate(f.ChatTemplate); err == nil {
		err = (*bundle.Options)(&options).Validate()
	}
	if err != nil {
		return options, usageError{err}
	}
	return options, nil
}

// open loads the model for a command that needs one, fetching its small files if need be.
func (f *modelFlags) open(ctx context.Context, files *hub.Client, command string) (*model.Model, error) {
	if f.Model == "" {
		return nil, usageError{fmt.Errorf("%s needs --model: a model folder, a GGUF file or a Hub id", command)}
	}
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	path, err := files.Model(ctx, f.Model)
	if err != nil {
		return nil, err
	}
	return model.Open(path, options)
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
