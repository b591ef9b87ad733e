package checkpoint

import (
	"bufio"
	"io"
)

// PythonJSON turns the Infinity and NaN that Python writes, as in Nemotron's config.json,
// into zeros of the same length, so that the text is JSON and offsets still hold.
func PythonJSON(in io.Reader) io.Reader {
	return &pythonJSON{in: bufio.NewReader(in)}
}

type pythonJSON struct {
	in              *bufio.Reader
	quoted, escaped bool
	// blanks is how much of a word is still to be overwritten.
	blanks int
}

func (r *pythonJSON) Read(p []byte) (int, error) {
	for i := range p {
		c, err := r.in.ReadByte()
		if err != nil {
			return i, err
		}
		switch {
		case r.blanks > 0:
			c = ' '
			r.blanks--
		case r.escaped:
			r.escaped = false
		case r.quoted && c == '\\':
			r.escaped = true
		case c == '"':
			r.quoted = !r.quoted
		case r.quoted:
		case c == 'I' && r.blank("nfinity"), c == 'N' && r.blank("aN"):
			c = '0'
		}
		p[i] = c
	}
	return len(p), nil
}

// blank marks rest for overwriting, if it is what comes next.
func (r *pythonJSON) blank(rest string) bool {
	if next, _ := r.in.Peek(len(rest)); string(next) == rest {
		r.blanks = len(rest)
	}
	return r.blanks > 0
}
