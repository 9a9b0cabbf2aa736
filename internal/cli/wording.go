package cli

import (
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
)

// flagForms has the options that are not typed as a flag of the same name.
var flagForms = map[errs.Option]string{
	{Key: "undirected", Value: "false"}: "--directed",
	{Key: "move", Value: "true"}:        "--force",
	{Key: "seed_times"}:                 "--time",
	{Key: "nodes"}:                      "--nodes TYPE=ID,ID",
	{Key: "node_features"}:              "--node-features TYPE=NAME",
}

// asFlag words an option as it is typed on the command line.
func asFlag(o errs.Option) string {
	if flag, ok := flagForms[o]; ok {
		return flag
	}
	name := strings.ReplaceAll(o.Key, "_", "-")
	switch {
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
	message = errs.QuoteNames(e.redactArgs(message), e.args)
	if e.keepMarks {
		return message
	}
	return errs.Reword(message, asFlag)
}
