package cli

import (
	"strings"
	"testing"
)

func TestCompletion(t *testing.T) {
	for typed, want := range map[string]string{
		"gr":                                "graph",
		"h":                                 "help",
		"tran":                              "",
		"graph import":                      "import import-tables",
		"help tensor de":                    "dedup",
		"completion ":                       "bash fish zsh",
		"graph sample ":                     "",
		"graph sample f g --fan":            "--fanout",
		"graph sample f g --json --j":       "--json",
		"graph sample f g --k":              "",
		"graph sample f g --strategy ":      "uniform last",
		"graph sample f g --seed -":         "",
		"graph sample f g --disjoint --dis": "--disjoint",
		"nothing ":                          "",
	} {
		got := new(env).complete(strings.Split(typed, " "))
		if strings.Join(got, " ") != want {
			t.Errorf("%q is completed with %q, not %q", typed, got, want)
		}
	}
}
