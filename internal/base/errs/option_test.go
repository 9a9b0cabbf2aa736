package errs

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestOnlyMarksAreReworded(t *testing.T) {
	upper := func(o Option) string { return strings.ToUpper(o.Plain()) }
	for _, c := range []struct{ message, name, want string }{
		{"pass ‹ids=key› or ‹date_order›", "", "pass IDS=KEY or DATE_ORDER"},
		{`pass ‹separator="› and "‹src›"`, "", `pass SEPARATOR=" and "‹src›"`},
		{`the key "a\"‹src›" is odd; pass ‹dst›`, "", `the key "a\"‹src›" is odd; pass DST`},
		{"‹Src› ‹a b› ‹› ‹src", "", "‹Src› ‹a b› ‹› ‹src"},
		{"my ‹src›.csv:3: pass ‹src›", "my ‹src›.csv", `"my ‹src›.csv":3: pass SRC`},
		{`"my ‹src›.csv": pass ‹src›`, "my ‹src›.csv", `"my ‹src›.csv": pass SRC`},
		{`5".csv: pass ‹src› for "a"`, `5".csv`, `"5\".csv": pass SRC for "a"`},
		{`‹é›.csv: pass ‹src›`, "‹é›.csv", `‹é›.csv: pass SRC`},
		{`"a": pass ‹src›`, `"`, `"a": pass SRC`},
		{`a: pass ‹src›`, "‹", `a: pass SRC`},
	} {
		if got := Reword(QuoteNames(c.message, []string{c.name}), upper); got != c.want {
			t.Errorf("%s became %s, want %s", c.message, got, c.want)
		}
	}
}

func TestOptionsAreListedOnce(t *testing.T) {
	got := Options(`"‹dst›": pass ‹header=true› or ‹header=false›, ‹src› and ‹src›`)
	if want := []Option{{"header", "true"}, {"header", "false"}, {"src", ""}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestGoWordingCanBeUndone(t *testing.T) {
	const marked = "pass ‹header=false›, ‹date_order=dmy›, ‹undirected=true› or ‹num_nodes›"
	err := fmt.Errorf("a: %w", ForGo(New(io.EOF, marked)))
	if got, want := err.Error(), `a: pass Header: NoHeader, DateOrder: "dmy", Undirected: true or NumNodes`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := Marked(err); got != "a: "+marked || !errors.Is(err, io.EOF) {
		t.Errorf("got %s, or lost the class", got)
	}
}

func FuzzQuotedTextHasNoOptions(f *testing.F) {
	f.Add(`a"‹src›\`)
	f.Fuzz(func(t *testing.T, own string) {
		message := fmt.Sprintf("the key %q is odd; pass ‹ids=key›", own)
		if got := Options(message); !slices.Equal(got, []Option{{"ids", "key"}}) {
			t.Errorf("%s has the options %v", message, got)
		}
		if got := Reword(message, Option.String); got != message {
			t.Errorf("%s became %s", message, got)
		}
	})
}
