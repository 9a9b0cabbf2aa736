package ops

import (
	"fmt"

	"github.com/ladle/ladle/internal/base/plural"
)

// fileNotes gathers the notes on some files. A note that applies to several files is listed once.
type fileNotes struct {
	texts []string
	files map[string][]string // by text
}

func (n *fileNotes) add(file, text string) {
	if n.files == nil {
		n.files = map[string][]string{}
	}
	if n.files[text] == nil {
		n.texts = append(n.texts, text)
	}
	n.files[text] = append(n.files[text], file)
}

func (n *fileNotes) list() []string {
	notes := []string{}
	for _, text := range n.texts {
		files := n.files[text]
		if len(files) == 1 {
			notes = append(notes, files[0]+": "+text)
		} else {
			notes = append(notes, fmt.Sprintf("%s and %s: %s", files[0], plural.Count(len(files)-1, "other file"), text))
		}
	}
	return notes
}
