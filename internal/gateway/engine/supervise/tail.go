package supervise

import "strings"

const (
	tailBytes = 8 << 10
	tailLines = 20
)

// tail keeps the end of what is written to it.
type tail struct{ end []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.end = append(t.end, data...)
	t.end = t.end[max(0, len(t.end)-tailBytes):]
	return len(data), nil
}

func (t *tail) lastLines() string {
	lines := strings.Split(strings.TrimSpace(string(t.end)), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
