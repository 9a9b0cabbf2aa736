package text

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// A place is where in its span a token lies.
type place uint32

const (
	begins place = iota
	inside
	last
	only
	places
	bare    = places // of a label that is just a class
	outside = bare + 1
)

const prefixes = "BILU"

// A code is a label as it is stored: codeO, codeMasked, or else codeOf a class and a place. So an id
// can be chosen once every class is known.
type code = uint32

const (
	codeO code = iota
	codeMasked
	firstCode
)

func codeOf(class int, p place) code { return firstCode + code(class)*code(places) + code(p) }

// parseTag splits a tag such as B-PER. The class of O is empty.
func parseTag(tag string) (p place, class string, err error) {
	if tag == "O" || tag == "o" {
		return outside, "", nil
	}
	p, class = bare, tag
	if len(tag) > 1 && (tag[1] == '-' || tag[1] == '_') {
		if i := strings.IndexByte("BILUbiluMESmes", tag[0]); i >= 8 {
			p, class = inside+place(i-8)%3, tag[2:]
		} else if i >= 0 {
			p, class = place(i)%places, tag[2:]
		}
	}
	if strings.ContainsAny(tag, ",|") {
		return 0, "", fmt.Errorf("the tag %.80q seems to be several; a word can have only one", tag)
	}
	if checkClass(class) != nil || tag == "-" || tag == "_" || tag == "0" {
		return 0, "", fmt.Errorf("the tag %.80q is neither O nor that of a class, as B-PER is", tag)
	}
	return p, class, nil
}

// CheckTag says why a word cannot have a tag, if it cannot.
func CheckTag(tag string) error {
	_, _, err := parseTag(tag)
	return err
}

func checkClass(class string) error {
	if strings.TrimSpace(class) == "" || len(class) > maxNameBytes || !utf8.ValidString(class) || strings.ContainsFunc(class, unicode.IsControl) {
		return fmt.Errorf("a class must be 1 to %d bytes of UTF-8 without control characters, not %.80q", maxNameBytes, class)
	}
	return nil
}

// A labelMap gives ids to the codes of some classes.
type labelMap struct {
	names   []string // by id
	classes []string // by the number that codes have
	ids     []int64  // by code; -1 if there is none
	meaning []meaning
	number  map[string]int // of each class
}

// A meaning is what a label says.
type meaning struct {
	place place
	class string
}

// newLabelMap numbers any further classes of the labels after the given ones.
func newLabelMap(names, classes []string) (*labelMap, error) {
	if len(names) > maxClasses*int(places)+1 {
		return nil, invalid("there are %d labels; the limit is %d classes", len(names), maxClasses)
	}
	m := &labelMap{names: names, ids: []int64{-1, Masked}, number: map[string]int{}}
	for _, class := range classes {
		m.numberOf(class)
	}
	seen := map[meaning]bool{}
	for id, name := range names {
		p, class, err := parseTag(name)
		if len(name) > 2 && name[1] == '-' && strings.Contains(prefixes, name[:1]) { // a span's class may have any characters
			p, class, err = place(strings.Index(prefixes, name[:1])), name[2:], checkClass(name[2:])
		}
		if err != nil {
			return nil, invalid("label %d: %w", id, err)
		}
		if m.meaning = append(m.meaning, meaning{p, class}); seen[m.meaning[id]] {
			return nil, invalid("the label %q comes twice", name)
		}
		if seen[m.meaning[id]] = true; p == outside {
			m.ids[codeO] = int64(id)
			continue
		}
		for k, number := place(0), m.numberOf(class); k < places; k++ {
			if to := &m.ids[codeOf(number, k)]; k == p || p == bare && *to < 0 {
				*to = int64(id)
			}
		}
	}
	if m.ids[codeO] < 0 {
		return nil, invalid("the labels must have O, for text outside any span")
	}
	return m, nil
}

func (m *labelMap) numberOf(class string) int {
	number, ok := m.number[class]
	if !ok {
		number, m.number[class] = len(m.classes), len(m.classes)
		m.classes, m.ids = append(m.classes, class), append(m.ids, -1, -1, -1, -1)
	}
	return number
}

func (m *labelMap) isBILOU() bool {
	return slices.ContainsFunc(m.meaning, func(one meaning) bool { return one.place == last || one.place == only })
}

// A classList numbers the classes that an import meets. It is safe for concurrent use.
type classList struct {
	mu sync.Mutex
	*labelMap
	fixed bool // the labels were given, so it never changes
	known int  // classes that have labels
}

// numbers puts the number of each class into dst. It takes in all new classes or none.
func (l *classList) numbers(dst []int, classes []string) ([]int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var added map[string]bool
	for _, class := range classes {
		if _, ok := l.number[class]; ok {
			continue
		}
		if l.fixed {
			return dst, fmt.Errorf("the class %q is not among the labels; add it, or ignore it", class)
		}
		if added == nil {
			added = map[string]bool{}
		}
		if added[class] = true; len(l.classes)+len(added) > maxClasses {
			return dst, fmt.Errorf("with %q there are more classes than the limit of %d", class, maxClasses)
		}
	}
	for _, class := range classes {
		dst = append(dst, l.numberOf(class))
	}
	return dst, nil
}

// allNames returns the labels, with those of the new classes.
func (l *classList) allNames(bilou bool) []string {
	names, used := slices.Clone(l.names), prefixes[:2]
	if bilou {
		used = prefixes
	}
	for _, class := range slices.Sorted(slices.Values(l.classes[l.known:])) {
		for _, prefix := range used {
			names = append(names, string(prefix)+"-"+class)
		}
	}
	return names
}
