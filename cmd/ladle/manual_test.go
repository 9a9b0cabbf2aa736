package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")

// The console blocks of a page are one sitting, in a folder that has only the examples.
func TestTheManualShowsWhatTheCommandsPrint(t *testing.T) {
	steps := 0
	for page, text := range readPages(t) {
		if !consoleBlock.MatchString(text) {
			continue
		}
		dir := t.TempDir()
		if err := os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("../../examples")); err != nil {
			t.Fatal(err)
		}
		for _, block := range consoleBlock.FindAllStringSubmatch(text, -1) {
			for _, step := range strings.Split(block[1], "$ ladle ")[1:] {
				line, want, _ := strings.Cut(step, "\n")
				if got, err := command(dir, strings.Fields(line)...).CombinedOutput(); err != nil || string(got) != want {
					t.Errorf("%s: ladle %s: %v\n%s", page, line, err, got)
				}
				steps++
			}
		}
	}
	if steps == 0 {
		t.Error("no page shows a command")
	}
}

func TestTheReadmesGoIsPartOfAnExample(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	example, otherErr := os.ReadFile("../../graph/example_test.go")
	if err != nil || otherErr != nil {
		t.Fatal(err, otherErr)
	}
	block := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(readme)
	words := func(code []byte) string { return strings.Join(strings.Fields(string(code)), " ") }
	if block == nil || !strings.Contains(words(example), words(block[1])) {
		t.Error("the README's Go is not that of graph/example_test.go")
	}
}
