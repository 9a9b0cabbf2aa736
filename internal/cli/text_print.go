package cli

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

func printDocuments(e *env, r *ops.TextShowReply, coloured bool) {
	for i, doc := range r.Documents {
		if i > 0 {
			e.printf("")
		}
		e.printf("%s: %s, %s", documentName(doc.Document, doc.ID), counted(len(doc.Spans), "span"), counted(doc.NumWindows, "window"))
		text, done := []rune(doc.Text), 0
		var overlapping []ops.TextSpan
		fmt.Fprint(e.stdout, "  ")
		for _, s := range doc.Spans {
			if s.Start < done {
				overlapping = append(overlapping, s)
				continue
			}
			fmt.Fprint(e.stdout, inLines(string(text[done:s.Start])), marked(s.Text, s.Class, coloured))
			done = s.End
		}
		fmt.Fprintln(e.stdout, inLines(string(text[done:])))
		for _, s := range overlapping {
			fmt.Fprintf(e.stdout, "also, from %d to %d: %s\n", s.Start, s.End, marked(s.Text, s.Class, coloured))
		}
		printPredicted(e, doc.Predicted)
		for k, w := range doc.Windows {
			printWindow(e, doc.FirstWindow+int64(k), w, r.Labels, coloured)
		}
	}
}

// inLines keeps a text's line breaks, and makes the rest printable.
func inLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n  ")
}

func marked(text, class string, coloured bool) string {
	if !coloured {
		return "[" + inLines(text) + " " + printable(class) + "]"
	}
	return colour(inLines(text), class) + "\x1b[2m " + printable(class) + "\x1b[0m"
}

// colour gives a class the same one of six everywhere.
func colour(text, class string) string {
	return fmt.Sprintf("\x1b[30;%dm%s\x1b[0m", 101+crc32.ChecksumIEEE([]byte(class))%6, text)
}

func printWindow(e *env, number int64, w ops.TextWindow, labels []string, coloured bool) {
	fmt.Fprintf(e.stdout, "window %d:", number)
	for i, token := range w.Tokens {
		label := "-100"
		if w.Labels[i] >= 0 {
			label = labels[w.Labels[i]]
		}
		token = printable(token + when(label != "O", "/"+label))
		_, class, _ := strings.Cut(label, "-")
		if coloured && w.Labels[i] >= 0 && label != "O" {
			token = colour(token, class)
		}
		fmt.Fprint(e.stdout, " ", token)
	}
	fmt.Fprintln(e.stdout)
}
