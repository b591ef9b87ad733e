package api

import (
	"math"
	"strconv"

	"gasket/chat"
	"gasket/internal/gateway/fields"
)

// engineField keeps a field whose fate depends on the engine, and reports whether name is one.
func (d *Decoder) engineField(name string) bool {
	field, known := fields.Table[name]
	switch {
	case !known || field.Treatment == fields.Inert:
		return false
	case field.Treatment != fields.Refused:
		d.Keep(name)
	case field.Asks(d.Raw()):
		d.Failf("is not supported: %s", field.Advice)
	}
	return true
}

// Keep puts a top-level field into the request's Extra.
func (d *Decoder) Keep(name string) {
	if d.extra.Bytes == nil {
		d.extra.Raw("{")
	}
	d.extra.Comma().String(name).Raw(":").JSON(d.Raw())
}

// logitBias reads OpenAI's object, and llama.cpp's additions: a list of pairs, text in place of an id, and false for a ban.
func (d *Decoder) logitBias() {
	if d.Peek() != '[' {
		for token := range d.Object() {
			if id, err := strconv.ParseInt(string(token), 10, 32); err == nil {
				d.addBias(int(id), "")
			} else {
				d.addBias(-1, string(token))
			}
		}
		return
	}
	for range d.Array() {
		id, text, length := -1, "", 0
		for i := range d.Array() {
			switch length++; {
			case i == 1:
				d.addBias(id, text)
			case d.Peek() == '"':
				text = d.String()
			default:
				id = d.Int(0)
			}
		}
		if length != 2 {
			d.Failf("must be a pair of a token and its bias")
		}
	}
}

func (d *Decoder) addBias(id int, text string) {
	const ban = 100
	req, bias := d.Request, float64(-ban)
	if d.Peek() == 'f' {
		d.Bool()
	} else {
		bias = min(max(d.Float(-math.MaxFloat64, math.MaxFloat64), -ban), ban)
	}
	switch {
	case len(req.Sampling.LogitBias)+len(req.TextBias) >= d.Limits.MaxItems:
		d.Failf("is beyond the limit of %d items in a request (--max-items)", d.Limits.MaxItems)
	case text != "":
		req.TextBias = append(req.TextBias, chat.TextBias{Text: text, Bias: bias})
	case id < 0 || id > math.MaxInt32:
		d.Failf("must be for a token id or for text")
	default:
		req.Sampling.AddBias(int32(id), bias)
	}
}
