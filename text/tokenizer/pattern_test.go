package tokenizer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func matchesOf(find finder, text string) ([]match, error) {
	e := &encoder{allowed: time.Minute}
	found := find(e, nil, []byte(text))
	return found, e.err
}

// fastPaths returns a check of each fast path against the general case.
func fastPaths() func(t *testing.T, text string) {
	loadClasses()
	runs := []string{falconPattern, ` {2,}`, `\s{2,}|[\n\r\t]`, `\p{N}{1,3}`, `[一-龥ʰ]+|\P{L}\P{L}+|(?i:s)`}
	finders := map[string][2]finder{}
	for _, source := range slices.AppendSeq(runs, maps.Keys(wordPatterns)) {
		x := must(translate(source))
		if x.runs == nil && wordPatterns[source] == nil {
			panic(source + " has no fast path")
		}
		finders[source] = [2]finder{must(compile(source, time.Minute)).find, must(findAny(source, x, time.Minute))}
	}
	return func(t *testing.T, text string) {
		for source, pair := range finders {
			if got, want := must(matchesOf(pair[0], text)), must(matchesOf(pair[1], text)); !slices.Equal(got, want) {
				t.Fatalf("%s in %+q: got %v, want %v", source, text, got, want)
			}
		}
	}
}

func TestFastPathsEqualTheGeneralCase(t *testing.T) {
	check := fastPaths()
	for _, text := range randomTexts(10_000) {
		check(t, text)
	}
	// The fast paths read classes.txt, and the general case properties.txt.
	for name, c := range map[string]class{"L": letter, "N": number, "Space": space} {
		set := property(name)
		for r := range rune(utf8.MaxRune + 1) {
			if utf8.ValidRune(r) && set.has(r) != (classes[r]&c != 0) {
				t.Fatalf("the files differ on whether %U is of %s", r, name)
			}
		}
	}
}

func FuzzFastPaths(f *testing.F) {
	check := fastPaths()
	for _, text := range randomTexts(20) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if utf8.ValidString(text) {
			check(t, text)
		}
	})
}

// FuzzPattern looks for a panic, for matches out of order, and for a run that differs from its translation.
func FuzzPattern(f *testing.F) {
	loadClasses()
	for _, source := range []string{llama3Pattern, `(?<=a)\b|[^\d&&[[:alpha:]x-z]]{,2}+$`, `a{2,}|[b-é][b-é]`} {
		f.Add(source, "aab é12\n")
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		p, err := compile(source, time.Millisecond)
		if err != nil || !utf8.ValidString(text) || !utf8.ValidString(source) {
			return
		}
		got, err := matchesOf(p.find, text)
		end := int32(0)
		for _, m := range got {
			if m.start < end || m.end < m.start || m.start == m.end && p.empty == neverEmpty || m.end == 0 && p.empty != emptyAnywhere {
				t.Fatalf("%s in %q: %v", source, text, got)
			}
			end = m.end
		}
		want, slow := matchesOf(must(findAny(source, must(translate(source)), time.Millisecond)), text)
		if err == nil && slow == nil && !slices.Equal(got, want) {
			t.Fatalf("%s in %q: got %v, want %v", source, text, got, want)
		}
	})
}

func splitFile(source string) []byte {
	return fmt.Appendf(nil, `{"pre_tokenizer": {"type": "Split", "pattern": {"Regex": %q}}, "model": {"vocab": {"a": 0}, "merges": []}}`, source)
}

func TestAPatternIsRefusedWithItsCause(t *testing.T) {
	for source, want := range map[string]string{
		`(a)\1`:                     `\1 has no exact translation`,
		`\X`:                        `\X has no`,
		`\xc3\xa9`:                  `\x has no`,
		`(?x) a`:                    `(?x has no`,
		`(?~a)`:                     `(?~ has no`,
		`\p{Ogham}`:                 `the property "Ogham" has no`,
		`(?i)class`:                 `ss in any case has no`,
		`(?i:ß)`:                    `ß in any case has no`,
		`(?i)[\w]`:                  `a class beyond ASCII in any case has no`,
		`(a|b*)+`:                   `repeating what can be empty has no`,
		`(?<!a++)b`:                 `possessive part of a look-behind has no`,
		`(?<!(?<!a?))`:              `a look-behind within another has no`,
		`a{3,2}`:                    `{3,2} has no`,
		`a{99999999999999999999}`:   `9} has no`,
		`(a`:                        `a ( is not closed`,
		`a)`:                        `a ) closes nothing`,
		`[a`:                        `a [ is not closed`,
		`[b-a]`:                     `the range from 'b' to 'a' is empty`,
		`*a`:                        `a quantifier follows nothing`,
		`a\`:                        `the end comes too soon`,
		strings.Repeat("(", 99):     `the limit is 64 levels`,
		strings.Repeat("a", 70_000): `the limit is 64 KiB`,
		strings.Repeat(`\d`, 1001):  `the limit is 1000 properties`,
		strings.Repeat(`\b`, 99):    `the limit is 4 MiB`,
	} {
		if _, err := Parse(splitFile(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", source, err, want)
		}
	}
}

func TestASearchIsBounded(t *testing.T) {
	for _, c := range []struct {
		source, text string
		limit        time.Duration
		want         string
	}{
		{`(a|aa)+\d`, strings.Repeat("a", 200) + " 1", 50 * time.Millisecond, "takes too long"},
		// No one search is slow here, but all of them would take hours.
		{`(a|aa){1,16}\d|a`, strings.Repeat("a", 1<<20), 50 * time.Millisecond, "takes too long"},
		{`(ab?|c)+\d`, strings.Repeat("ac", 1<<20) + "1", time.Minute, "too much memory"},
	} {
		tokenizer := must(parse(splitFile(c.source), c.limit))
		if _, err := tokenizer.Encode(nil, c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", c.source, err)
		}
		tokenizer.searchTime = time.Minute
		if _, err := tokenizer.Encode(nil, "a1"); err != nil {
			t.Errorf("%s, afterwards: %v", c.source, err)
		}
	}
}
