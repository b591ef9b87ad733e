package api

import (
	"cmp"
	"slices"
	"strings"

	"gasket/chat"
)

// Proxies and agents mix the parts of OpenAI, Anthropic and MCP, so every API reads them all.

// partForm is how a type of part is read.
type partForm uint8

const (
	unknownPart partForm = iota
	textPart
	mediaPart
	documentPart
	toolPart
)

type partType struct {
	form  partForm
	media chat.MediaKind
	// carriers are the members that can hold the part's matter. They tell it from a tool's data that has a "type" too.
	carriers []string
}

var (
	plainText = partType{form: textPart, carriers: []string{"text", "refusal", "thinking"}}
	image     = partType{mediaPart, chat.Image, []string{"image_url", "image", "source", "data", "url", "file_id"}}
	audio     = partType{mediaPart, chat.Audio, []string{"input_audio", "audio_url", "data", "file_id"}}
	video     = partType{mediaPart, chat.Video, []string{"video_url", "input_video", "data", "file_id"}}
	file      = partType{mediaPart, chat.File, []string{"file", "file_data", "file_url", "data", "file_id"}}
	toolNews  = partType{form: toolPart, carriers: []string{"tool_name", "tool"}}
	wrapper   = partType{form: documentPart, carriers: []string{"content"}}

	partTypes = map[string]partType{
		"": plainText, "text": plainText, "input_text": plainText, "output_text": plainText, "summary_text": plainText,
		"reasoning_text": plainText, "refusal": plainText, "thinking": plainText, "reasoning": plainText,
		"image": image, "image_url": image, "input_image": image, "computer_screenshot": image,
		"audio": audio, "audio_url": audio, "input_audio": audio,
		"video_url": video, "input_video": video,
		"file": file, "input_file": file, "container_upload": file,
		"document":      {form: documentPart, carriers: []string{"source"}},
		"resource":      {form: documentPart, carriers: []string{"resource"}},
		"search_result": wrapper, "web_fetch_result": wrapper, "tool_result": wrapper,
		"tool_reference": toolNews, "tool_addition": toolNews, "tool_removal": toolNews,
	}
)

// Parts reads content: a string, a part, or an array of either.
func (d *Decoder) Parts(content *Content) {
	d.EachPart(func(kind string) { d.Part(kind, content) })
}

// EachPart calls read at each part of some content, with its type. A string has none.
func (d *Decoder) EachPart(read func(kind string)) {
	switch d.Peek() {
	case '"', '{':
		read(d.Tag("type"))
	case '[':
		for range d.Array() {
			read(d.Tag("type"))
		}
	default:
		d.Expected("a string or an array of parts")
	}
}

// maxPartDepth bounds the work of looking ahead for types. Real parts nest three deep: a result, a page, its document.
const maxPartDepth = 8

// Part reads one part of that type.
func (d *Decoder) Part(kind string, content *Content) {
	if d.partDepth++; d.partDepth > maxPartDepth {
		d.Failf("is nested in more than %d other parts", maxPartDepth)
	}
	switch known := partTypes[kind]; known.form {
	case textPart:
		content.AddText(d.Text())
	case mediaPart:
		content.AddMedia(known.media, d.mediaURL(kind))
	case documentPart:
		d.document(content)
	case toolPart:
		d.toolChange(kind, content)
	default:
		d.UnknownPart(kind, content)
	}
	d.partDepth--
}

// Text reads a string, or a part that holds text.
func (d *Decoder) Text() string {
	if d.Peek() == '"' {
		return d.String()
	}
	var text Content
	found := false
	for name := range d.Object() {
		switch string(name) {
		case "text", "refusal":
			text.AddText(d.String())
			found = true
		case "thinking":
			d.Parts(&text)
			found = true
		}
	}
	d.Require(found, "text")
	return text.Text()
}

// mediaURL returns a part's URL. That is empty for a file id, since gasket stores no files.
func (d *Decoder) mediaURL(kind string) string {
	var url, mediaType, audioFormat string
	member := func(name []byte) {
		switch string(name) {
		case "url", "image_url", "audio_url", "video_url", "file_url", "data", "file_data", "image":
			url = d.String()
		case "media_type", "mediaType", "mimeType":
			mediaType = d.String()
		case "format":
			audioFormat = d.String()
		}
	}
	d.flatOrNested(member, func([]byte) bool { return d.Peek() == '{' })
	switch {
	case url == "" || strings.Contains(url, ":"): // base64 has no colon
		return url
	case kind == "input_audio":
		return DataURI("audio/"+cmp.Or(audioFormat, "wav"), url)
	}
	return DataURI(mediaType, url)
}

// document reads a part that wraps other content, such as Anthropic's document or MCP's resource.
func (d *Decoder) document(content *Content) {
	var title, origin, context string
	var body Content
	for name := range d.Object() {
		switch string(name) {
		case "title":
			title = d.String()
		case "context":
			context = d.String()
		case "source", "resource", "url":
			if d.Peek() == '"' {
				origin = d.String()
			} else {
				d.source(&body)
			}
		case "content", "text":
			d.Output(&body)
		case "citations":
			if strings.Contains(string(d.Raw()), `"enabled":true`) {
				d.LeaveOut("citations")
			}
		}
	}
	content.AddText(title)
	content.AddText(origin)
	content.AddText(context)
	content.Append(&body)
}

func (d *Decoder) source(content *Content) {
	var kind, mediaType, data, url, uri string
	var body Content
	for name := range d.Object() {
		switch string(name) {
		case "type":
			kind = d.String()
		case "media_type", "mimeType":
			mediaType = d.String()
		case "data", "blob":
			data = d.String()
		case "url":
			url = d.String()
		case "uri":
			uri = d.String()
		case "content", "text":
			d.Parts(&body)
		}
	}
	content.AddText(uri)
	content.Append(&body)
	switch {
	case kind == "text":
		content.AddText(data)
	case data != "":
		content.AddMedia(mediaKind(mediaType), DataURI(mediaType, data))
	case kind == "url" || kind == "file":
		content.AddMedia(chat.File, url)
	}
}

func mediaKind(mediaType string) chat.MediaKind {
	major, _, _ := strings.Cut(mediaType, "/")
	if kind := chat.MediaKind(major); kind == chat.Image || kind == chat.Audio || kind == chat.Video {
		return kind
	}
	return chat.File
}

// Output reads a tool's result: content, or any other JSON, which the model gets as it is.
func (d *Decoder) Output(content *Content) {
	d.output(content, func() string { return string(d.Raw()) })
}

// HostedOutput is Output for the result of a hosted tool, which may hold what only its vendor can read.
func (d *Decoder) HostedOutput(content *Content) {
	d.output(content, func() string {
		data, _ := d.Readable()
		return data
	})
}

func (d *Decoder) output(content *Content, data func() string) {
	if d.Peek() != '[' {
		if kind := d.Tag("type"); d.Peek() == '"' || kind != "" && d.isPart(kind) {
			d.Part(kind, content)
		} else {
			content.AddText(data())
		}
		return
	}
	var rows []string
	flush := func() {
		if rows != nil {
			content.AddText("[" + strings.Join(rows, ",") + "]")
		}
		rows = nil
	}
	for range d.Array() {
		if kind := d.Tag("type"); d.Peek() == '"' || d.isPart(kind) {
			flush()
			d.Part(kind, content)
		} else {
			rows = append(rows, data())
		}
	}
	flush()
}

// isPart tells whether the next value of a result is a part, and not a row of data.
func (d *Decoder) isPart(kind string) bool {
	if kind == "" && d.Has(isBesideText) {
		return false
	}
	carriers := partTypes[kind].carriers
	return carriers != nil && d.Has(func(name string) bool { return slices.Contains(carriers, name) })
}

// Arguments reads a call's arguments from a history: the JSON text, or the object itself.
func (d *Decoder) Arguments() string {
	if d.Peek() != '"' {
		return string(d.Raw())
	}
	return cmp.Or(d.String(), NoArguments)
}
