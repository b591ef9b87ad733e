package enginetest

import "strings"

// ByteTokenizer needs no files: ids 0 to 255 are the bytes, and the control tokens follow in order.
func ByteTokenizer(controls ...string) Tokenizer { return byteTokenizer(controls) }

type byteTokenizer []string

const firstControl = 256

func (t byteTokenizer) Size() int { return firstControl + len(t) }

func (t byteTokenizer) IsControl(id int32) bool { return id >= firstControl && int(id) < t.Size() }

var everyByte = func() (all [firstControl]byte) {
	for i := range all {
		all[i] = byte(i)
	}
	return all
}()

func (t byteTokenizer) Bytes(id int32) []byte {
	switch {
	case t.IsControl(id):
		return []byte(t[id-firstControl])
	case id >= 0 && id < firstControl:
		return everyByte[id : id+1]
	}
	return nil
}

func (t byteTokenizer) SpellPlain(text string) []int32 { return byteTokenizer(nil).EncodeString(text) }

func (t byteTokenizer) SpellString(text string) []int32 { return t.EncodeString(text) }

func (t byteTokenizer) EncodeString(text string) (ids []int32) {
	for text != "" {
		id, length := int32(text[0]), 1
		for i, control := range t {
			if len(control) > length && strings.HasPrefix(text, control) {
				id, length = int32(firstControl+i), len(control)
			}
		}
		ids, text = append(ids, id), text[length:]
	}
	return ids
}
