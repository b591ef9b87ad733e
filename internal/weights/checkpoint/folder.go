package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	configFile          = "config.json"
	generationFile      = "generation_config.json"
	tokenizerConfigFile = "tokenizer_config.json"
	specialTokensFile   = "special_tokens_map.json"
	addedTokensFile     = "added_tokens.json"
	templateFile        = "chat_template.jinja"
	templateJSONFile    = "chat_template.json"
	toolTemplateFile    = "additional_chat_templates/tool_use.jinja"
)

// Files lists all that Open may read in a folder.
func Files() []string {
	return append([]string{
		configFile, generationFile, tokenizerConfigFile, specialTokensFile, addedTokensFile,
		templateFile, templateJSONFile, toolTemplateFile,
	}, tokenizerFiles...)
}

// Needed lists what Open reads in a folder that has these files. The one tokenizer that it takes comes last.
func Needed(names []string) []string {
	needed := slices.DeleteFunc(Files(), func(name string) bool { return !slices.Contains(names, name) })
	if i := slices.IndexFunc(needed, IsTokenizer); i >= 0 {
		needed = needed[:i+1]
	}
	if !slices.ContainsFunc(needed, isModelFile) {
		return slices.DeleteFunc(needed, func(name string) bool { return name == addedTokensFile })
	}
	return needed
}

func openFolder(dir string) (*Checkpoint, error) {
	if tokenizerIn(dir) == "" {
		return nil, fmt.Errorf("%s has %w", dir, ErrNoTokenizer)
	}
	c := &Checkpoint{Path: dir, SpecialTokens: map[string]string{}}
	for _, read := range []func() error{c.readConfig, c.readGeneration, c.readTokenizerConfig, c.readTemplateFiles} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Checkpoint) file(name string) string { return filepath.Join(c.Path, name) }

// config is config.json. A multimodal model keeps its language model in a config within.
type config struct {
	Architectures  []string `json:"architectures"`
	MaxPositions   float64  `json:"max_position_embeddings"`
	Positions      float64  `json:"n_positions"`
	SequenceLength float64  `json:"seq_length"`
	EOS            idList   `json:"eos_token_id"`

	Vision  *struct{} `json:"vision_config"`
	Audio   *struct{} `json:"audio_config"`
	Text    *config   `json:"text_config"`
	LLM     *config   `json:"llm_config"`
	Thinker *config   `json:"thinker_config"`
}

func (c *Checkpoint) readConfig() error {
	level := &config{}
	if err := readJSON(c.file(configFile), level); err != nil {
		return err
	}
	for ; level != nil; level = cmp.Or(level.Text, level.LLM, level.Thinker) {
		c.Architectures = append(c.Architectures, level.Architectures...)
		c.ContextLength = cmp.Or(contextLength(cmp.Or(level.MaxPositions, level.Positions, level.SequenceLength)), c.ContextLength)
		c.Images = c.Images || level.Vision != nil
		c.Audio = c.Audio || level.Audio != nil
		c.addEOS(level.EOS...)
	}
	return nil
}

// contextLength drops the huge and negative numbers that stand for "no limit".
func contextLength(n float64) int {
	if n > 0 && n < 1<<31 {
		return int(n)
	}
	return 0
}

func (c *Checkpoint) readGeneration() error {
	var rest struct {
		EOS idList `json:"eos_token_id"`
	}
	err := readJSON(c.file(generationFile), &c.Generation, &rest)
	c.addEOS(rest.EOS...)
	return err
}

// idList is one id, or a list of them.
type idList []int32

func (l *idList) UnmarshalJSON(data []byte) error {
	if kind := jsontext.Value(data).Kind(); kind != '[' && kind != 'n' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]int32)(l), lenient)
}

// token is a token's text, or an object that describes it.
type token struct {
	Content string `json:"content"`
	Special bool   `json:"special"`
	LStrip  bool   `json:"lstrip"`
	RStrip  bool   `json:"rstrip"`
}

func (c *Checkpoint) readTokenizerConfig() error {
	var config struct {
		Template    templates       `json:"chat_template"`
		Added       map[int32]token `json:"added_tokens_decoder"`
		Legacy      bool            `json:"legacy"`
		PrefixSpace *bool           `json:"add_prefix_space"`
	}
	var older, newer map[string]jsontext.Value
	if err := errors.Join(readJSON(c.file(specialTokensFile), &older), readJSON(c.file(tokenizerConfigFile), &newer, &config)); err != nil {
		return err
	}
	c.assumeSpecialTokens()
	c.addSpecialTokens(older)
	c.addSpecialTokens(newer)
	c.Template, c.ToolTemplate = config.Template.plain, config.Template.tools
	c.ResponseTemplate = newer["response_template"]

	source := TokenizerSource{Legacy: config.Legacy, NoPrefixSpace: config.PrefixSpace != nil && !*config.PrefixSpace}
	for id, t := range config.Added {
		source.Added = append(source.Added, AddedToken{ID: id, Text: t.Content, Special: t.Special, LStrip: t.LStrip, RStrip: t.RStrip})
	}
	slices.SortFunc(source.Added, func(a, b AddedToken) int { return cmp.Compare(a.ID, b.ID) })
	c.tokenizer = func() (*TokenizerSource, error) { return c.readTokenizer(source) }
	return nil
}

// addSpecialTokens passes over fields such as "add_bos_token": true.
func (c *Checkpoint) addSpecialTokens(fields map[string]jsontext.Value) {
	for name, value := range fields {
		if !strings.HasSuffix(name, "_token") {
			continue
		}
		var t token
		if (json.Unmarshal(value, &t.Content) == nil || json.Unmarshal(value, &t) == nil) && t.Content != "" {
			c.SpecialTokens[name] = t.Content
		}
	}
}

// templates is one template, or a list of named ones.
type templates struct{ plain, tools string }

func (t *templates) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '[' {
		return json.Unmarshal(data, &t.plain)
	}
	var list []struct {
		Name     string `json:"name"`
		Template string `json:"template"`
	}
	err := json.Unmarshal(data, &list)
	for i, named := range list {
		if named.Name == "default" || i == 0 {
			t.plain = named.Template
		}
		if named.Name == "tool_use" {
			t.tools = named.Template
		}
	}
	return err
}

// readTemplateFiles follows transformers: a .jinja file replaces the tokenizer's templates.
// chat_template.json is the processor's, and serves only where there is no other.
func (c *Checkpoint) readTemplateFiles() error {
	plain, plainErr := readText(c.file(templateFile))
	tools, toolsErr := readText(c.file(toolTemplateFile))
	if err := errors.Join(plainErr, toolsErr); err != nil {
		return err
	}
	if plain != nil {
		c.Template, c.ToolTemplate = string(plain), string(tools)
	}
	if c.Template != "" {
		return nil
	}
	var file struct {
		Template templates `json:"chat_template"`
	}
	err := readJSON(c.file(templateJSONFile), &file)
	c.Template, c.ToolTemplate = file.Template.plain, file.Template.tools
	return err
}
