package errs

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An Option is a setting that would mend an error, or that would change what a note reports.
//
// Code below the front ends does not know what its user types, so its messages mark an option
// as ‹key› or ‹key=value›, and each front end words the marks itself. The key is the option's
// name in snake case, as Python has it. The values true and false turn a switch on and off.
//
// Text in double quotes is the user's own, as %q writes it, and holds no marks.
type Option struct {
	Key   string `json:"key"`
	Value string `json:"value,omitempty"` // empty if the message suggests none
}

// String returns the option's mark.
func (o Option) String() string { return "‹" + o.Plain() + "›" }

// Plain returns key or key=value.
func (o Option) Plain() string {
	if o.Value == "" {
		return o.Key
	}
	return o.Key + "=" + o.Value
}

// A Wording says how the users of one front end write an option.
type Wording func(Option) string

const (
	quotedPattern = `"(?:[^"\\]|\\.)*"`
	markPattern   = `‹([a-z][a-z0-9_]*)(?:=([^‹›]+))?›`
)

var (
	mark         = regexp.MustCompile(markPattern)
	quotedOrMark = regexp.MustCompile(quotedPattern + "|" + markPattern)
)

// Reword replaces each mark in a message by its wording.
func Reword(message string, word Wording) string {
	if !strings.Contains(message, "‹") {
		return message
	}
	return quotedOrMark.ReplaceAllStringFunc(message, func(found string) string {
		if found[0] == '"' {
			return found
		}
		key, value, _ := strings.Cut(strings.Trim(found, "‹›"), "=")
		return word(Option{key, value})
	})
}

// Options lists the options that a message marks, each once, in their order there.
func Options(message string) []Option {
	var all []Option
	Reword(message, func(o Option) string {
		if !slices.Contains(all, o) {
			all = append(all, o)
		}
		return ""
	})
	return all
}

// NeedsQuotes reports whether a name would be taken for a mark, or has a double quote that would
// hide one. A name that begins with a quote cannot be told from quoted text, and is left as it is.
func NeedsQuotes(name string) bool {
	if !strings.ContainsAny(name, `‹"`) || name[0] == '"' {
		return false
	}
	return strings.Count(name, `"`)%2 == 1 || mark.MatchString(name)
}

// QuoteNames protects the user's own text that a message shows without quotes, such as the names
// of files. It quotes each one that needs that.
func QuoteNames(message string, names []string) string {
	if !strings.Contains(message, "‹") {
		return message
	}
	var risky []string
	for _, name := range names {
		if NeedsQuotes(name) && strings.Contains(message, name) {
			risky = append(risky, name)
		}
	}
	// One name may begin with another, so the longest is tried first.
	slices.SortFunc(risky, func(a, b string) int { return len(b) - len(a) })

	var out strings.Builder
	for message != "" {
		i := slices.IndexFunc(risky, func(name string) bool { return strings.HasPrefix(message, name) })
		if i >= 0 {
			out.WriteString(strconv.Quote(risky[i]))
			message = message[len(risky[i]):]
			continue
		}
		step := 1
		if quoted, err := strconv.QuotedPrefix(message); err == nil && quoted[0] == '"' {
			step = len(quoted)
		}
		out.WriteString(message[:step])
		message = message[step:]
	}
	return out.String()
}
