package cli

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ladle/ladle/internal/ops"
)

// flags adds the kinds of flag that commands share. Its numbers are always
// decimal, where pflag would read 010 as 8.
type flags struct {
	*pflag.FlagSet
	required  [][]string          // one of each list
	exclusive [][]string          // no two of each list
	choices   map[string][]string // the words that some flags take
}

func newFlags() *flags {
	f := &flags{FlagSet: pflag.NewFlagSet("", pflag.ContinueOnError), choices: map[string][]string{}}
	f.SetOutput(io.Discard)
	f.Usage, f.SortFlags = func() {}, false
	return f
}

// sortArgs moves the arguments behind the flags and a "--", so that a negative number
// is not taken for a flag.
func (f *flags) sortArgs(args []string) []string {
	var named, plain []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			plain, i = append(plain, args[i+1:]...), len(args)
		case len(arg) < 2 || arg[0] != '-' || arg[1]-'0' <= 9 || arg[1] == '.' || arg == "-Infinity":
			plain = append(plain, arg)
		case !f.takesNext(arg):
			named = append(named, arg)
		case i+1 == len(args):
			return append(named, arg) // for Parse to refuse
		default:
			named, i = append(named, arg, args[i+1]), i+1
		}
	}
	return slices.Concat(named, []string{"--"}, plain)
}

func (f *flags) takesNext(arg string) bool {
	flag := f.Lookup(strings.TrimPrefix(arg, "--"))
	if len(arg) == 2 {
		flag = f.ShorthandLookup(arg[1:])
	}
	return flag != nil && flag.NoOptDefVal == ""
}

func (f *flags) require(names ...string) {
	for _, name := range names {
		f.required = append(f.required, []string{name})
	}
}

// exclude allows no two of the flags.
func (f *flags) exclude(names ...string) { f.exclusive = append(f.exclusive, names) }

// oneOf needs exactly one of the flags.
func (f *flags) oneOf(names ...string) {
	f.required = append(f.required, names)
	f.exclude(names...)
}

func (f *flags) checkRequired() error {
	given := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			flag := f.Lookup(name)
			return !flag.Changed || flag.Value.Type() == "bool" && flag.Value.String() == "false"
		})
	}
	for _, names := range f.required {
		if len(given(names)) == 0 {
			return fmt.Errorf("--%s is needed", strings.Join(names, " or --"))
		}
	}
	for _, names := range f.exclusive {
		names = given(names)
		if len(names) > 1 {
			return fmt.Errorf("--%s cannot go with --%s", names[0], names[1])
		}
	}
	return nil
}

// A value is a flag that a function parses.
type value struct {
	placeholder string
	initial     string
	parse       func(string) error
}

func (v value) Type() string       { return v.placeholder }
func (v value) String() string     { return v.initial }
func (v value) Set(s string) error { return v.parse(s) }

// text declares a flag whose value may not be empty.
func (f *flags) text(p *string, name, placeholder, usage string) {
	f.Var(value{placeholder: placeholder, parse: func(s string) error {
		*p = s
		if s == "" {
			return errors.New("it is empty")
		}
		return nil
	}}, name, usage)
}

func (f *flags) at(p *string) {
	f.text(p, "at", "VERSION|TAG", "read this version instead of the newest")
}

func (f *flags) message(p *string) {
	f.StringVarP(p, "message", "m", "", "record this `MESSAGE` with the change")
}

// write declares the flags of a command that changes named objects.
func (f *flags) write(w *ops.Write) {
	f.text(&w.UnchangedSince, "if-unchanged-since", "VERSION|TAG", "fail if NAME has changed after this version")
	f.message(&w.Message)
}

func (f *flags) tempDir(p *string) {
	f.text(p, "temp-dir", "DIR", "keep what does not fit in memory here")
}

// header declares --header and --no-header. *p stays nil without them.
func (f *flags) header(p **bool) {
	for _, flag := range [...]struct {
		name, usage string
		means       bool
	}{{"header", "the first row names the columns", true}, {"no-header", "the first row is data", false}} {
		f.BoolFunc(flag.name, flag.usage, func(s string) error {
			on, err := strconv.ParseBool(s)
			*p = new(on == flag.means)
			return err
		})
	}
	f.exclude("header", "no-header")
}

func (f *flags) separator(p *string) {
	f.text(p, "separator", "CHAR", "what separates the columns, if detection fails")
}

func (f *flags) seed(p **uint64) {
	f.Var(value{placeholder: "N", parse: func(s string) error {
		seed, err := strconv.ParseUint(s, 10, 64)
		*p = &seed
		if err != nil {
			return errors.New("it must be a whole number from 0 to 2^64-1")
		}
		return nil
	}}, "seed", "the seed of the draws; without it one is chosen and reported")
}

// count declares a whole number of at least least, whose default is *p.
func count[T int | int64](f *flags, p *T, name string, least T, usage string) {
	f.Var(value{placeholder: "N", initial: strconv.FormatInt(int64(*p), 10), parse: func(s string) error {
		n, err := strconv.ParseInt(s, 10, 64)
		if *p = T(n); err != nil || *p < least {
			return fmt.Errorf("it must be a whole number, at least %d", least)
		}
		return nil
	}}, name, usage)
}

// number declares a finite number, whose default is *p.
func (f *flags) number(p *float64, name, usage string) {
	f.Var(value{placeholder: "X", initial: fmt.Sprint(*p), parse: func(s string) (err error) {
		if *p, err = strconv.ParseFloat(s, 64); err != nil || math.IsNaN(*p) || math.IsInf(*p, 0) {
			return errors.New("it must be a number, such as 0.5")
		}
		return nil
	}}, name, usage)
}

// numbers declares a list of them. Repeating the flag adds to it.
func numbers[T any](f *flags, p *[]T, name, placeholder, usage string, parse func(string) ([]T, error)) {
	f.Var(value{placeholder: placeholder, parse: func(s string) error {
		more, err := parse(s)
		*p = append(*p, more...)
		return err
	}}, name, usage)
}

func parseInts(s string) ([]int64, error) {
	return parseNumbers(s, "a whole number", func(word string) (int64, error) { return strconv.ParseInt(word, 10, 64) })
}

// parseNumbers also takes a list as the commands print it.
func parseNumbers[T any](s, what string, parse func(string) (T, error)) (all []T, err error) {
	for item := range strings.SplitSeq(strings.Trim(s, "[] "), ",") {
		words := strings.Fields(item)
		if len(words) == 0 {
			return nil, errors.New("an item is empty")
		}
		for _, word := range words {
			n, err := parse(word)
			all = append(all, n)
			if err != nil {
				return nil, fmt.Errorf("%.40q is not %s", word, what)
			}
		}
	}
	return all, nil
}

// choice declares one of a few words, whose default is *p.
func (f *flags) choice(p *string, name, usage string, words ...string) {
	f.choices[name] = words
	f.Var(value{placeholder: "WORD", initial: *p, parse: func(s string) error {
		if *p = strings.ToLower(s); !slices.Contains(words, *p) {
			return fmt.Errorf("it must be one of: %s", strings.Join(words, ", "))
		}
		return nil
	}}, name, usage+": "+strings.Join(words, ", "))
}

// list declares a flag of comma-separated items, quoted as in CSV where they
// hold a comma. Repeating the flag adds to the list.
func (f *flags) list(p *[]string, name, placeholder, usage string) {
	f.Var(value{placeholder: placeholder, parse: func(s string) error {
		items, err := parseList(s)
		*p = append(*p, items...)
		return err
	}}, name, usage)
}

func parseList(s string) ([]string, error) {
	r := csv.NewReader(strings.NewReader(s))
	r.LazyQuotes = true
	r.TrimLeadingSpace = true
	r.FieldsPerRecord = -1
	rows, err := r.ReadAll()
	items := slices.Concat(rows...)
	if err == nil && (len(items) == 0 || slices.Contains(items, "")) {
		err = errors.New("an item is empty")
	}
	return items, err
}

// needs refuses any of the flags names, unless what they go with is there.
func (f *flags) needs(there bool, what string, names ...string) error {
	for _, name := range names {
		if f.Changed(name) && !there {
			return usagef("--%s goes only with %s", name, what)
		}
	}
	return nil
}

// optional returns argument i, or "" if it was not given.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
