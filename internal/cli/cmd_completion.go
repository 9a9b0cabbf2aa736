package cli

import (
	"embed"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// The scripts ask "ladle __complete" for words, and complete a file's name if it gives none. The wheel has them too.
//
//go:embed completion
var completionScripts embed.FS

const completeVerb = "__complete"

var shells = []string{"bash", "fish", "zsh"}

var completionCommand = command{
	name:    "completion",
	args:    "SHELL",
	summary: "Print the script that completes commands and flags in bash, fish or zsh",
	details: "Load it in the shell's start-up file:\n\n" +
		"  ~/.bashrc                   eval \"$(ladle completion bash)\"\n" +
		"  ~/.zshrc, after compinit    eval \"$(ladle completion zsh)\"\n" +
		"  ~/.config/fish/config.fish  ladle completion fish | source",
	example: "ladle completion bash",
	setup: func(*flags) runner {
		return func(e *env, args []string) error {
			script, err := completionScripts.ReadFile("completion/ladle." + args[0])
			if err != nil {
				return usagef("SHELL must be one of: %s", strings.Join(shells, ", "))
			}
			return e.reply(map[string]string{"script": string(script)}, func() { _, _ = e.stdout.Write(script) })
		}
	},
}

// complete returns the words that the last of those typed could become.
func (e *env) complete(typed []string) []string {
	if len(typed) == 0 {
		return nil
	}
	before, start := typed[:len(typed)-1], typed[len(typed)-1]
	return slices.DeleteFunc(e.wordsAfter(before, start), func(word string) bool { return !strings.HasPrefix(word, start) })
}

func (e *env) wordsAfter(before []string, start string) (next []string) {
	switch {
	case len(before) == 0:
		next = []string{"help"}
	case before[0] == "help":
		before = before[1:]
	case slices.Equal(before, []string{"completion"}):
		return slices.Clone(shells)
	}
	for _, c := range commands() {
		words := strings.Fields(c.name)
		switch n := min(len(words), len(before)); {
		case c.summary == "" || !slices.Equal(words[:n], before[:n]):
		case n == len(words):
			f, _ := e.flagsOf(c)
			return f.wordsAfter(before[len(before)-1], start)
		case !slices.Contains(next, words[n]):
			next = append(next, words[n])
		}
	}
	return next
}

// wordsAfter returns the choices of the flag that was typed last, or else the flags if one has been begun.
func (f *flags) wordsAfter(last, start string) (words []string) {
	if name, isFlag := strings.CutPrefix(last, "--"); isFlag && f.takesNext(last) {
		return slices.Clone(f.choices[name])
	}
	f.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden && strings.HasPrefix(start, "-") {
			words = append(words, "--"+flag.Name)
		}
	})
	return words
}
