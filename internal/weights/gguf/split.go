package gguf

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxParts is enough for a part for each tensor.
const maxParts = 4096

var splitName = regexp.MustCompile(`(?s)^(.*)-(\d{5})-of-(\d{5})(\.(?i:gguf))$`)

// HasExtension reports whether a path is named like a GGUF file.
func HasExtension(path string) bool {
	return strings.HasSuffix(strings.ToLower(path), ".gguf")
}

// Parts returns the paths of all files of the model that path belongs to, in order.
// A model that is not split has one.
func Parts(path string) []string {
	match := splitName.FindStringSubmatch(path)
	if match == nil {
		return []string{path}
	}
	number, _ := strconv.Atoi(match[2])
	count, _ := strconv.Atoi(match[3])
	if number < 1 || number > count || count > maxParts {
		return []string{path}
	}
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf("%s-%05d-of-%s%s", match[1], i+1, match[3], match[4])
	}
	return parts
}
