package tokenizer

import "unicode/utf8"

// A seam is a place between two characters that no merge of a BPE model can join, since no merge has
// a left token that ends with the one and a right token that starts with the other. The text on
// each side of it gives the same tokens alone. Gemma and Llama 2 take a whole text as one word, and
// its seams cut that into stretches which are short enough for the cache.
//
// Only characters that are tokens have seams. The others may be left out, or fused with a neighbor.
type seams struct {
	known  map[rune]bool // the characters that are tokens
	joined pairTable     // the pairs of characters that a merge joins
	space  rune          // what the model takes a space for
	// common has the answer for each pair of the commonest characters: ASCII, and then spaceMark.
	common [256][256]bool
}

const (
	spaceRune = '▁'
	markIndex = utf8.RuneSelf // that of spaceMark in common
)

func newSeams(m *modelFile) *seams {
	s := &seams{known: map[rune]bool{}}
	for _, e := range m.vocabulary {
		if r, size := utf8.DecodeRuneInString(e.text); size > 0 && size == len(e.text) {
			s.known[r] = true
		}
	}
	pairs := map[[2]rune]bool{}
	for _, merge := range m.merges {
		left, _ := utf8.DecodeLastRune(merge[0])
		right, _ := utf8.DecodeRune(merge[1])
		pairs[[2]rune{left, right}] = true
	}
	s.joined = newPairTable(len(pairs))
	for pair := range pairs {
		s.joined.put(pair[0], pair[1], 1)
	}
	s.readSpaceAs(' ')
	return s
}

func (s *seams) readSpaceAs(r rune) {
	s.space = r
	for a := range markIndex + 1 {
		for b := range markIndex + 1 {
			s.common[a][b] = s.between(commonRune(byte(a)), commonRune(byte(b)))
		}
	}
}

func commonRune(index byte) rune {
	if index == markIndex {
		return spaceRune
	}
	return rune(index)
}

func (s *seams) between(a, b rune) bool {
	if a == ' ' {
		a = s.space
	}
	if b == ' ' {
		b = s.space
	}
	return s.joined.slot(a, b).value == 0 && s.known[a] && s.known[b]
}

// next returns the first seam after start, or the end of the text.
func (s *seams) next(text []byte, start int) int {
	before := byte(markIndex + 1) // which has a seam with nothing
	for i := start; i < len(text); {
		index, size := text[i], 1
		if index >= utf8.RuneSelf {
			if len(text)-i < len(spaceMark) || string(text[i:i+len(spaceMark)]) != spaceMark {
				return s.nextAmongAny(text, start, i)
			}
			index, size = markIndex, len(spaceMark)
		}
		if s.common[before][index] {
			return i
		}
		before = index
		i += size
	}
	return len(text)
}

// nextAmongAny goes on with next from i, where the first uncommon character is.
func (s *seams) nextAmongAny(text []byte, start, i int) int {
	before, _ := utf8.DecodeLastRune(text[:i])
	for i < len(text) {
		r, size := utf8.DecodeRune(text[i:])
		if i > start && s.between(before, r) {
			break
		}
		before = r
		i += size
	}
	return i
}
