package errs

import (
	"errors"
	"strconv"
	"strings"
)

// goNames has the options whose Go form is not a field of the same name.
var goNames = map[Option]string{
	{"header", "true"}:     "Header: HasHeader",
	{"header", "false"}:    "Header: NoHeader",
	{"ids", ""}:            "IDs",
	{"ids", "key"}:         "IDs: KeyIDs",
	{"ids", "index"}:       "IDs: IndexIDs",
	{"ids", "node"}:        "IDs: NodeIDs",
	{"line_ends", "exact"}: "LineEnds: ExactLineEnds",
	{"line_ends", "lf"}:    "LineEnds: LF",
	{"line_ends", "crlf"}:  "LineEnds: CRLF",
	{"time_file", ""}:      "WithTimeFile",
	{"weight_file", ""}:    "WithWeightFile",
	{"node_time", ""}:      "NodeOptions.TimeFile",
}

// AsField words an option as a Go program writes it in a struct of options.
func AsField(o Option) string {
	if name, ok := goNames[o]; ok {
		return name
	}
	var field strings.Builder
	for word := range strings.FieldsFuncSeq(o.Key, func(r rune) bool { return r == '_' }) {
		field.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	switch o.Value {
	case "":
		return field.String()
	case "true", "false":
		return field.String() + ": " + o.Value
	}
	return field.String() + ": " + strconv.Quote(o.Value)
}

// ForGo words the marks in an error that leaves a public package. The names are those of the
// user's files, as for [QuoteNames]. [Marked] gives the marks back to the other front ends.
func ForGo(err error, names ...string) error {
	if err == nil || !strings.Contains(err.Error(), "‹") {
		return err
	}
	return &forGo{err, Reword(QuoteNames(err.Error(), names), AsField)}
}

type forGo struct {
	marked  error
	message string
}

func (e *forGo) Error() string { return e.message }
func (e *forGo) Unwrap() error { return e.marked }

// Marked returns an error's message as it was before any [ForGo].
func Marked(err error) string {
	worded, ok := errors.AsType[*forGo](err)
	if !ok {
		return err.Error()
	}
	return strings.Replace(err.Error(), worded.message, Marked(worded.marked), 1)
}

// WithMessage returns an error that has another message than err, and all its classes.
func WithMessage(err error, message string) error {
	return &classed{class: err, err: errors.New(message)}
}
