package api

import (
	"cmp"
	"strings"

	"gasket/chat"
)

// Parts reads the content of an OpenAI message: a string, or parts as either API spells them.
// Parts of unknown types are left out. Reasoning, which some clients send as a part, is returned.
func (d *Decoder) Parts(content *Content) (reasoning string) {
	var thoughts Content
	part := func() {
		if d.Peek() == '"' {
			content.AddText(d.String())
			return
		}
		switch d.Tag("type") {
		case "", "text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal":
			content.AddText(d.textPart())
		case "thinking", "reasoning":
			thoughts.AddText(d.textPart())
		case "image_url", "input_image", "image":
			content.AddMedia(chat.Image, d.mediaPart())
		case "input_audio", "audio_url":
			content.AddMedia(chat.Audio, d.mediaPart())
		case "video_url", "input_video":
			content.AddMedia(chat.Video, d.mediaPart())
		case "file", "input_file":
			content.AddMedia(chat.File, d.mediaPart())
		}
	}
	switch d.Peek() {
	case '"':
		part()
	case '[':
		for range d.Array() {
			part()
		}
	default:
		d.Expected("a string or an array of parts")
	}
	return thoughts.Text()
}

func (d *Decoder) textPart() (text string) {
	found := false
	for name := range d.Object() {
		switch string(name) {
		case "text", "refusal":
			text, found = d.String(), true
		case "thinking":
			if found = true; d.Peek() == '"' {
				text = d.String()
			}
		}
	}
	d.Require(found, "text")
	return text
}

// mediaPart returns a part's URL. That is empty for a file id, since gasket stores no files.
func (d *Decoder) mediaPart() string {
	var url, audioFormat string
	member := func(name []byte) {
		switch string(name) {
		case "url", "image_url", "audio_url", "video_url", "file_url", "data", "file_data", "image":
			url = d.String()
		case "format":
			audioFormat = d.String()
		}
	}
	kind := d.Tag("type")
	for name := range d.Object() {
		if d.Peek() != '{' {
			member(name)
			continue
		}
		for name := range d.Object() {
			member(name)
		}
	}
	switch {
	case url == "" || strings.Contains(url, ":"): // base64 has no colon
		return url
	case kind == "input_audio":
		return DataURI("audio/"+cmp.Or(audioFormat, "wav"), url)
	}
	return DataURI("application/octet-stream", url)
}

// Arguments reads a call's arguments from a history: the JSON text, or the object itself.
func (d *Decoder) Arguments() string {
	if d.Peek() != '"' {
		return string(d.Raw())
	}
	return cmp.Or(d.String(), NoArguments)
}
