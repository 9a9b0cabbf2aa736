package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The patterns in a tokenizer.json are Oniguruma's. regexp2 reads much of the same syntax with another
// meaning: ^, $, \w, \h, (?m), {n,m}+, nested classes, and properties from another version of Unicode.
// So a pattern is translated to a small part of its syntax, in which every class is a list of ranges
// and no option is set. What has no exact translation is refused.

// Limits on a pattern.
const (
	maxPatternBytes     = 64 << 10
	maxTranslationBytes = 4 << 20
	maxNesting          = 64
	maxClasses          = 1000
	maxRepeats          = 100_000 // as in Oniguruma
)

// An emptiness says where an expression can match no characters.
type emptiness int

const (
	neverEmpty emptiness = iota
	emptyLater           // only after some character
	emptyAnywhere
)

// An expression is the translation of a pattern, or of a part of one.
type expression struct {
	source string
	empty  emptiness
	runs   []run // its alternatives if each is a run, or else nil
}

func oneOf(s charSet) expression {
	return expression{source: s.String(), runs: []run{{s, 1, 1}}}
}

// patternOptions hold up to the end of a group.
type patternOptions struct{ anyCase, dotAll, behind bool }

// A translator keeps the first error, and then has nothing more to read.
type translator struct {
	rest string
	err  error
	patternOptions
	depth, classes int
	lastAnyCase    rune // the character before, if that was a literal in any case
}

func translate(pattern string) (expression, error) {
	if len(pattern) > maxPatternBytes {
		return expression{}, fmt.Errorf("the limit is %d KiB", maxPatternBytes>>10)
	}
	t := &translator{rest: pattern}
	x := t.alternatives()
	if t.rest != "" {
		t.fail(errors.New("a ) closes nothing"))
	}
	return x, t.err
}

func (t *translator) fail(err error) {
	if t.err == nil {
		t.err = err
	}
	t.rest = ""
}

func (t *translator) refuse(what string) { t.fail(fmt.Errorf("%s has no exact translation", what)) }

// take consumes a prefix if it is there.
func (t *translator) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

// takeMatch does the same for an anchored expression, and returns its groups or nil.
func (t *translator) takeMatch(re *regexp.Regexp) []string {
	groups := re.FindStringSubmatch(t.rest)
	if groups != nil {
		t.take(groups[0])
	}
	return groups
}

// nest counts a level of nesting until the function that it returns is called.
func (t *translator) nest() (leave func()) {
	t.depth++
	if t.depth > maxNesting {
		t.fail(fmt.Errorf("the limit is %d levels of nesting", maxNesting))
	}
	return func() { t.depth-- }
}

// join makes one source of several.
func (t *translator) join(sources []string, separator string) string {
	source := strings.Join(sources, separator)
	if len(source) > maxTranslationBytes {
		t.fail(fmt.Errorf("the limit is %d MiB once its classes are written out", maxTranslationBytes>>20))
	}
	return source
}

// alternatives reads up to the end of a group or of the pattern.
func (t *translator) alternatives() expression {
	defer t.nest()()
	x := t.sequence()
	sources := []string{x.source}
	for t.take("|") {
		t.lastAnyCase = 0
		next := t.sequence()
		sources = append(sources, next.source)
		x.empty = max(x.empty, next.empty)
		if x.runs != nil && next.runs != nil {
			x.runs = append(x.runs, next.runs...)
		} else {
			x.runs = nil
		}
	}
	x.source = "(?:" + t.join(sources, "|") + ")"
	return x
}

func (t *translator) sequence() expression {
	x := expression{empty: emptyAnywhere}
	var sources []string
	for t.rest != "" && t.rest[0] != '|' && t.rest[0] != ')' {
		next := t.repeated(t.atom())
		x.empty = min(x.empty, next.empty)
		if sources == nil {
			x.runs = next.runs
		} else {
			x.runs = joinRuns(x.runs, next.runs)
		}
		sources = append(sources, next.source)
	}
	x.source = t.join(sources, "")
	return x
}

var quantifier = regexp.MustCompile(`^(?:([?*+])([?+]?)|\{(\d+)\}|\{(\d+,\d*|,\d+)\}(\??))`)

// repeated reads the quantifiers after an atom. In {n}? and {n,m}+, the last sign is one of its own.
func (t *translator) repeated(x expression) expression {
	for q := t.takeMatch(quantifier); q != nil; q = t.takeMatch(quantifier) {
		defer t.nest()()
		counts := map[string]string{"?": "0,1", "*": "0,", "+": "1,"}[q[1]] + q[3] + q[4]
		manner := q[2] + q[5]
		least, most := t.counts(counts)
		if x.empty != neverEmpty && most > 1 {
			// The libraries differ in when they leave a loop that has matched nothing.
			t.refuse("repeating what can be empty")
		}
		upTo := strconv.Itoa(most)
		if most == unbounded {
			upTo = ""
		}
		single := len(x.runs) == 1 && x.runs[0].most == 1
		if !single {
			// regexp2 makes one loop of nested ones, which changes what (?:a++)?a or (?:a{2,4})+ matches.
			// It leaves a capture alone.
			x.source = "(" + x.source + ")"
		}
		x.source = fmt.Sprintf("(?:%s){%d,%s}", x.source, least, upTo)
		if manner == "+" {
			x.source = t.atomic(x.source)
		} else {
			x.source += manner
		}
		if least == 0 {
			x.empty = emptyAnywhere
		}
		if single && least > 0 && manner == "" {
			x.runs = []run{{x.runs[0].set, least, most}}
		} else {
			x.runs = nil
		}
	}
	return x
}

// counts reads n, or n and m around a comma, of which one may be missing.
func (t *translator) counts(text string) (least, most int) {
	from, to, isRange := strings.Cut(text, ",")
	least, _ = strconv.Atoi(from)
	most, _ = strconv.Atoi(to)
	if !isRange {
		most = least
	}
	if max(least, most) > maxRepeats || to != "" && most < least {
		t.refuse("{" + text + "}")
	}
	if isRange && to == "" {
		most = unbounded
	}
	return least, most
}

var anchors = map[string]string{
	`^`: `(?:\A|(?<=\n)(?!\z))`, `$`: `(?=\n|\z)`, `\A`: `\A`, `\z`: `\z`, `\Z`: `(?=\n?\z)`,
	// W stands for a character of a word.
	`\b`: `(?:(?<=W)(?!W)|(?<!W)(?=W))`, `\B`: `(?:(?<=W)(?=W)|(?<!W)(?!W))`,
}

func (t *translator) atom() expression {
	for anchor, source := range anchors {
		if t.take(anchor) {
			if strings.Contains(source, "W") {
				source = strings.ReplaceAll(source, "W", t.wordSet(false).String())
			}
			return expression{source: source, empty: emptyAnywhere}
		}
	}
	switch {
	case quantifier.MatchString(t.rest):
		t.fail(errors.New("a quantifier follows nothing"))
		return expression{}
	case t.take("("):
		return t.group()
	case t.take("["):
		return oneOf(t.class())
	case t.take(`\R`):
		return expression{source: t.atomic(`\r\n|[\n-\r\x85\u2028\u2029]`)}
	case t.take(`\O`), t.dotAll && t.take("."):
		return oneOf(setOf("").complement())
	case t.take(`\N`), t.take("."):
		return oneOf(setOf("\n").complement())
	}
	if s := t.namedSet(false); s != nil {
		return oneOf(s)
	}
	r := t.character()
	s := setOf(string(r))
	if t.anyCase {
		// Oniguruma also matches one character with several, such as ß with ss.
		pair := strings.ToLower(string(t.lastAnyCase) + string(r))
		if slices.Contains([]string{"ss", "st", "ff", "fi", "fl"}, pair) {
			t.refuse(pair + " in any case")
		}
		if r >= utf8.RuneSelf && classes[r]&(letter|regexMark) != 0 {
			t.refuse(string(r) + " in any case")
		}
		s, t.lastAnyCase = s.inAnyCase(), r
	}
	return oneOf(s)
}

var groupStart = regexp.MustCompile(`^\?(?:(<?[=!]|>)|<[A-Za-z_]\w*>|([im]*)(?:-([im]+))?([:)]))`)

// group reads what follows an opening parenthesis.
func (t *translator) group() expression {
	outer := t.patternOptions
	defer func() { t.patternOptions = outer }()
	var kind string
	if g := t.takeMatch(groupStart); g != nil {
		kind = g[1]
		if strings.HasPrefix(kind, "<") {
			if t.behind {
				t.refuse("a look-behind within another")
			}
			t.behind = true
		}
		on, off := g[2], g[3]
		t.anyCase = (t.anyCase || strings.Contains(on, "i")) && !strings.Contains(off, "i")
		t.dotAll = (t.dotAll || strings.Contains(on, "m")) && !strings.Contains(off, "m")
		if g[4] == ")" { // The options hold for the rest of the enclosing group, which becomes a group.
			return t.alternatives()
		}
	} else if strings.HasPrefix(t.rest, "?") || strings.HasPrefix(t.rest, "*") {
		t.refuse(fmt.Sprintf("(%.2s", t.rest))
	}
	x := t.alternatives()
	if !t.take(")") {
		t.fail(errors.New("a ( is not closed"))
	}
	switch {
	case kind == "":
		return x
	case kind == ">":
		return expression{source: t.atomic(x.source), empty: x.empty}
	case kind == "<=" && x.empty != emptyAnywhere:
		x.empty = emptyLater
	default:
		x.empty = emptyAnywhere
	}
	return expression{source: "(?" + kind + x.source + ")", empty: x.empty}
}

// atomic keeps an expression from backtracking.
func (t *translator) atomic(source string) string {
	if t.behind { // regexp2 matches a look-behind backwards, and Oniguruma forwards.
		t.refuse("an atomic or possessive part of a look-behind")
	}
	return "(?>" + source + ")"
}

// class reads what follows an opening bracket.
func (t *translator) class() charSet {
	negated := t.take("^")
	s := t.classMembers()
	if t.anyCase {
		if len(s) > 0 && s[len(s)-1].last >= utf8.RuneSelf {
			t.refuse("a class beyond ASCII in any case")
			return nil
		}
		s = s.inAnyCase()
	}
	if negated {
		return s.complement()
	}
	return s
}

var posixClass = regexp.MustCompile(`^\[:(\^?)(\w*):\]`)

// classMembers reads the rest of a class, with its closing bracket.
func (t *translator) classMembers() (s charSet) {
	defer t.nest()()
	for first := true; first || !t.take("]"); first = false {
		if t.rest == "" {
			t.fail(errors.New("a [ is not closed"))
			return nil
		}
		if t.take("&&") {
			if first || strings.HasPrefix(t.rest, "]") {
				t.refuse("&& without two sides")
			}
			return union(s).intersection(t.classMembers())
		}
		s = append(s, t.classMember()...)
	}
	return union(s)
}

func (t *translator) classMember() charSet {
	if g := t.takeMatch(posixClass); g != nil {
		if g[2] == "punct" { // Unlike \p{Punct}, it has the symbols.
			return negatedIf(g[1] != "", union(t.property("p"), t.property("s")))
		}
		return negatedIf(g[1] != "", t.property(g[2]))
	}
	if t.take("[") {
		return negatedIf(t.take("^"), t.classMembers())
	}
	if s := t.namedSet(true); s != nil {
		return s
	}
	first := t.character()
	if strings.HasPrefix(t.rest, "-]") || strings.HasPrefix(t.rest, "-&&") || !t.take("-") {
		return charSet{{first, first}}
	}
	if strings.HasPrefix(t.rest, "[") {
		t.refuse("a range up to a class")
	}
	last := t.character()
	if last < first {
		t.fail(fmt.Errorf("the range from %q to %q is empty", first, last))
		return nil
	}
	return charSet{{first, last}}
}

func negatedIf(negated bool, s charSet) charSet {
	if negated {
		return s.complement()
	}
	return s
}

var setEscape = regexp.MustCompile(`^\\(?:([sdhwSDHW])|([pP])\{(\^?)([^}]*)\})`)

// namedSet reads an escape that stands for many characters, or returns nil if there is none.
func (t *translator) namedSet(inClass bool) charSet {
	g := t.takeMatch(setEscape)
	if g == nil {
		return nil
	}
	if g[2] != "" {
		if t.anyCase {
			t.refuse(g[0] + " in any case")
		}
		return negatedIf((g[2] == "P") != (g[3] == "^"), t.property(g[4]))
	}
	sign := strings.ToLower(g[1])
	if sign == "w" {
		return negatedIf(sign != g[1], t.wordSet(inClass))
	}
	return negatedIf(sign != g[1], t.property(map[string]string{"s": "space", "d": "nd", "h": "xdigit"}[sign]))
}

func (t *translator) property(name string) charSet {
	t.classes++
	if t.classes > maxClasses {
		t.fail(fmt.Errorf("the limit is %d properties", maxClasses))
	}
	s := property(name)
	if s == nil {
		t.refuse(fmt.Sprintf("the property %.40q", name))
	}
	return s
}

// wordSet returns the characters of \w. Outside a class, Oniguruma adds some numbers of Latin-1.
func (t *translator) wordSet(inClass bool) charSet {
	s := union(t.property("alnum"), t.property("m"), t.property("pc"))
	if inClass {
		return s
	}
	return union(s, setOf("²³¹¼½¾"))
}

// Above 7F, \xHH is one byte of a character, and is not read.
var codeEscape = regexp.MustCompile(`^\\(?:x\{([[:xdigit:]]{1,6})\}|x([0-7][[:xdigit:]])|u([[:xdigit:]]{4}))`)

// character reads one that stands for itself, or its escape.
func (t *translator) character() rune {
	if g := t.takeMatch(codeEscape); g != nil {
		code, _ := strconv.ParseInt(g[1]+g[2]+g[3], 16, 32)
		if !utf8.ValidRune(rune(code)) {
			t.fail(fmt.Errorf("%s is no character", g[0]))
			return 0
		}
		return rune(code)
	}
	escaped := t.take(`\`)
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	if size == 0 {
		t.fail(errors.New("the end comes too soon"))
	}
	if !escaped || r >= utf8.RuneSelf || classes[r]&(letter|number) == 0 {
		return r
	}
	i := strings.IndexRune("tnvfrae", r)
	if i < 0 {
		t.refuse(`\` + string(r))
		return 0
	}
	return rune("\t\n\v\f\r\a\x1b"[i])
}
