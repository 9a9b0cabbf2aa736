package textfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/table"
)

// LabelLines reads a label on each line. It refuses a title or a header, which would shift the id of every label.
func LabelLines(content string) (labels []string, err error) {
	for line := range strings.FieldsFuncSeq(content, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = unquote(strings.TrimSpace(strings.TrimRight(line, ",; \t")))
		if line != "" {
			labels = append(labels, line)
		}
	}
	if len(labels) < 2 || isTag(labels[0]) {
		return labels, nil
	}
	hasPrefixes := slices.ContainsFunc(labels, func(label string) bool { return len(label) > 1 && isTag(label) })
	if first := labels[0]; slices.Contains(tagsNames, table.Squeeze(first)) || hasPrefixes && first != strings.ToUpper(first) && first[0] != '<' {
		return nil, fmt.Errorf("%s looks like a title or a header; remove the line, or write a JSON list if it is a label", table.Quote(first))
	}
	return labels, nil
}
