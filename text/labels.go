package text

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ladle/ladle/internal/format/bilou"
)

// A code is a label as it is stored: codeO, codeMasked, or else codeOf a class and a place. So an id
// can be chosen once every class is known.
type code = uint32

const (
	codeO code = iota
	codeMasked
	firstCode
)

func codeOf(class int, p bilou.Place) code {
	return firstCode + code(class)*code(bilou.Places) + code(p)
}

// A labelMap gives ids to the codes of some classes.
type labelMap struct {
	names   []string // by id
	classes []string // by the number that codes have
	ids     []int64  // by code; -1 if there is none
	meaning []meaning
	number  map[string]int  // of each class
	bare    map[string]bool // the labels that are just a class
}

// A meaning is what a label says.
type meaning struct {
	place bilou.Place
	class string
}

// newLabelMap numbers any further classes of the labels after the given ones.
func newLabelMap(names, classes []string) (*labelMap, error) {
	if len(names) > maxClasses*int(bilou.Places)+1 {
		return nil, invalid("there are %d labels; the limit is %d classes", len(names), maxClasses)
	}
	m := &labelMap{names: names, ids: []int64{-1, Masked}, number: map[string]int{}, bare: map[string]bool{}}
	for _, class := range classes {
		m.numberOf(class)
	}
	lettersAreClasses := formOfLabels(names).Ambiguous()
	seen := map[meaning]bool{}
	for id, name := range names {
		p, class, form, err := bilou.Parse(name)
		_, isClass := m.number[name]
		switch {
		case len(name) > 2 && name[1] == '-' && strings.IndexByte(bilou.Prefixes, name[0]) >= 0:
			err = bilou.CheckClass(class) // a span's class may have any characters
		case form == bilou.ClassOnly, form != 0 && isClass, form&(bilou.Letter|bilou.Suffixed) != 0 && lettersAreClasses:
			p, class = bilou.Bare, name
			m.bare[name] = true
		}
		if err != nil {
			return nil, invalid("label %d: %w", id, err)
		}
		m.meaning = append(m.meaning, meaning{p, class})
		if seen[m.meaning[id]] {
			return nil, invalid("the label %q comes twice", name)
		}
		seen[m.meaning[id]] = true
		if p == bilou.Outside {
			m.ids[codeO] = int64(id)
			continue
		}
		for k, number := bilou.Place(0), m.numberOf(class); k < bilou.Places; k++ {
			if to := &m.ids[codeOf(number, k)]; k == p || p == bilou.Bare && *to < 0 {
				*to = int64(id)
			}
		}
	}
	if m.ids[codeO] < 0 {
		return nil, invalid("the labels must have O, for text outside any span")
	}
	return m, nil
}

// formOfLabels passes over the labels that BERT's examples add for padding, special tokens and later pieces.
func formOfLabels(names []string) (forms bilou.Form) {
	for _, name := range names {
		if name != "X" && !strings.EqualFold(name, "PAD") && strings.IndexAny(name, "[<") != 0 {
			_, _, form := bilou.Split(name)
			forms |= form
		}
	}
	return forms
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
	return slices.ContainsFunc(m.meaning, func(one meaning) bool { return one.place == bilou.Last || one.place == bilou.Only })
}

// A classList numbers the classes that an import meets. It is safe for concurrent use.
type classList struct {
	mu sync.Mutex
	*labelMap
	fixed bool // the labels were given, so it never changes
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
			return dst, fmt.Errorf("the class %q is not among the labels; add it at their end with ‹labels›, or ignore it", class)
		}
		if added == nil {
			added = map[string]bool{}
		}
		added[class] = true
		if len(l.classes)+len(added) > maxClasses {
			return dst, fmt.Errorf("with %q there are more classes than the limit of %d", class, maxClasses)
		}
	}
	for _, class := range classes {
		dst = append(dst, l.numberOf(class))
	}
	return dst, nil
}

// lacks returns the labels that some classes need besides the map's, in the order of the classes' bytes.
func (m *labelMap) lacks(classes []string, withEnds bool) (names []string) {
	used := bilou.Prefixes[:2]
	if withEnds {
		used = bilou.Prefixes
	}
	for _, class := range slices.Sorted(slices.Values(classes)) {
		for p, prefix := range used {
			if m.idOf(class, bilou.Place(p)) < 0 {
				names = append(names, string(prefix)+"-"+class)
			}
		}
	}
	return names
}

// idOf returns -1 if the map has no such label.
func (m *labelMap) idOf(class string, p bilou.Place) int64 {
	if number, ok := m.number[class]; ok {
		return m.ids[codeOf(number, p)]
	}
	return -1
}
