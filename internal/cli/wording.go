package cli

import (
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
)

// asFlag words an option as it is typed on the command line.
func asFlag(o errs.Option) string {
	name := strings.ReplaceAll(o.Key, "_", "-")
	switch {
	case o == errs.Option{Key: "undirected", Value: "false"}:
		return "--directed"
	case o.Value == "false":
		return "--no-" + name
	case o.Value == "" || o.Value == "true":
		return "--" + name
	case strings.ContainsAny(o.Value, " \t;,|&<>()*?#\\\"$"):
		return "--" + name + " '" + o.Value + "'"
	}
	return "--" + name + " " + o.Value
}

// word gives the options that a message marks the names of their flags.
func (e *env) word(message string) string {
	if e.keepMarks {
		return message
	}
	return errs.Reword(message, asFlag)
}
