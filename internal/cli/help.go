package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"
)

// printOverview lists the commands of one kind, or all if kind is empty.
func printOverview(w io.Writer, kind string) {
	fmt.Fprint(w, `Ladle keeps an experiment's data in one crash-safe, versioned file, and serves
training batches from it.

Usage:
  ladle KIND VERB FILE NAME ...   for an object
  ladle VERB FILE ...             for the whole file

Commands:
`)
	for _, c := range commands() {
		if c.summary != "" && (kind == "" || strings.HasPrefix(c.name, kind+" ")) {
			fmt.Fprintf(w, "  %-20s %s\n", c.name, c.summary)
		}
	}
	fmt.Fprint(w, `
An input or an output may be a URL: s3://, gs:// or file://, and an input also https:// or hf://.
Run 'ladle help COMMAND' for its flags and an example.
Exit codes: 0 done, 1 refused or failed, 2 usage, 3 not found, 4 locked, 5 damaged.
`)
}

func (c command) printHelp(w io.Writer, f *flags) {
	fmt.Fprintf(w, "%s.\n\nUsage:\n  %s [flags]\n\n", c.summary, strings.TrimSpace("ladle "+c.name+" "+c.args))
	if c.details != "" {
		fmt.Fprintf(w, "%s\n\n", c.details)
	}
	fmt.Fprintf(w, "Flags:\n%s\nExample:\n", f.usages())
	for line := range strings.Lines(c.example + "\n") {
		fmt.Fprint(w, "  ", line)
	}
}

// usages lists the flags, with their descriptions in a wrapped column.
func (f *flags) usages() string {
	const indent, width = 32, 100
	var out strings.Builder
	f.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		line := "      --" + flag.Name
		if flag.Shorthand != "" {
			line = "  -" + flag.Shorthand + ", --" + flag.Name
		}
		placeholder, usage := pflag.UnquoteUsage(flag)
		if flag.Value.Type() != "bool" {
			line += " " + placeholder
			if flag.DefValue != "" && flag.DefValue != "0" && flag.DefValue != "0s" {
				usage += " (default " + flag.DefValue + ")"
			}
		}
		line = fmt.Sprintf("%-*s", indent, line)
		for word := range strings.FieldsSeq(usage) {
			if len(line)+len(word) >= width {
				out.WriteString(line + "\n")
				line = strings.Repeat(" ", indent)
			}
			line += " " + word
		}
		out.WriteString(line + "\n")
	})
	return out.String()
}
