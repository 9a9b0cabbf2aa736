package tokenizer

import (
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
)

// A bpe starts from single characters or bytes, and merges the pair of lowest rank, again and again.
type bpe struct {
	ids      map[string]int32
	ascii    [utf8.RuneSelf]int32 // the ids of those characters, or -1
	merges   pairTable            // to the rank plus one, and below that the merged id
	bytes    *byteTokens          // set if it is byte-level
	fallback *byteTokens          // may be nil
	unknown  int32                // -1 to leave unknown characters out
	fuse     bool
	whole    bool // a word that is in the vocabulary is not merged
}

// A symbol is a token so far. One that has been merged into the one before has the id -1.
type symbol struct {
	part
	previous, next int32 // -1 at the ends
}

func newBPE(m *modelFile, byteLevel bool) (model, error) {
	switch {
	case orDefault(m.Dropout, 0) != 0:
		return nil, errors.New("BPE's dropout is not supported: it makes the tokens random")
	case orDefault(m.Prefix, "") != "" || m.Suffix != "":
		return nil, errors.New("BPE's continuing_subword_prefix and end_of_word_suffix are not supported")
	}
	b := &bpe{
		ids: make(map[string]int32, len(m.vocabulary)), merges: newPairTable(len(m.merges)),
		fallback: m.byteTokens(), unknown: -1, fuse: m.FuseUnknown, whole: m.IgnoreMerges,
	}
	for _, e := range m.vocabulary {
		b.ids[e.text] = e.id
	}
	for c := range b.ascii {
		b.ascii[c] = b.idOf([]byte{byte(c)})
	}
	if m.Unknown != nil {
		b.unknown = b.idOf([]byte(*m.Unknown))
	}
	var joined []byte
	for rank, pair := range m.merges {
		joined = append(append(joined[:0], pair[0]...), pair[1]...)
		left, right, both := b.idOf(pair[0]), b.idOf(pair[1]), b.idOf(joined)
		if min(left, right, both) < 0 {
			return nil, fmt.Errorf("merge %d, of %.40q and %.40q, has a token that the vocabulary lacks", rank+1, pair[0], pair[1])
		}
		b.merges.put(left, right, uint64(rank+1)<<32|uint64(both))
	}
	if byteLevel {
		b.bytes, b.fallback = new(byteTokens), nil
		for i, r := range byteRunes {
			b.bytes[i] = b.idOf([]byte(string(r)))
		}
	}
	return b, nil
}

func (b *bpe) idOf(token []byte) int32 {
	if id, ok := b.ids[string(token)]; ok {
		return id
	}
	return -1
}

func (b *bpe) wholeID(word []byte) int32 {
	if b.bytes == nil || len(word) > maxTokenBytes {
		return b.idOf(word)
	}
	spelled := make([]byte, 0, 64)
	for _, c := range word {
		spelled = utf8.AppendRune(spelled, byteRunes[c])
	}
	return b.idOf(spelled)
}

func (b *bpe) cut(e *encoder, word []byte) {
	if b.whole {
		if id := b.wholeID(word); id >= 0 {
			e.parts = append(e.parts, part{id, 0, int32(len(word))})
			return
		}
	}
	symbols := b.spell(e.symbols[:0], word)
	e.symbols = symbols
	if len(symbols) == 0 {
		return
	}
	if len(symbols) <= fewSymbols {
		e.parts = b.mergeFew(e.parts, symbols)
		return
	}
	symbols[len(symbols)-1].next = -1
	e.queue = b.merge(symbols, e.queue[:0])
	for i := int32(0); i >= 0; i = symbols[i].next {
		e.parts = append(e.parts, symbols[i].part)
	}
}

func (b *bpe) spell(symbols []symbol, word []byte) []symbol {
	add := func(id int32, start, end int) {
		n := int32(len(symbols))
		symbols = append(symbols, symbol{part{id, int32(start), int32(end)}, n - 1, n + 1})
	}
	for start, size, unknownTo := 0, 1, -1; start < len(word); start += size {
		var id int32
		switch c := word[start]; {
		case b.bytes != nil:
			id = b.bytes[c]
		case c < utf8.RuneSelf:
			id, size = b.ascii[c], 1
		default:
			_, size = utf8.DecodeRune(word[start:])
			id = b.idOf(word[start : start+size])
		}
		switch end := start + size; {
		case id >= 0:
			add(id, start, end)
		case b.fallback.spells(word[start:end]):
			for i := start; i < end; i++ {
				add(b.fallback[word[i]], i, i+1)
			}
		case b.fuse && unknownTo == start:
			symbols[len(symbols)-1].end, unknownTo = int32(end), end
		case b.unknown >= 0:
			add(b.unknown, start, end)
			unknownTo = end
		}
	}
	return symbols
}

// Up to this many symbols, looking through all pairs for each merge is faster than a heap.
const fewSymbols = 32

// mergeFew appends the parts that the symbols become.
func (b *bpe) mergeFew(parts []part, symbols []symbol) []part {
	// A key is a merge's rank and then its place, so that the least is next. With none, it is the greatest.
	var keys [fewSymbols]uint64
	var merged [fewSymbols]int32
	n := int32(len(symbols))
	lookUp := func(i int32) {
		var m uint64
		if next := symbols[i].next; next < n {
			m = b.merges.slot(symbols[i].id, symbols[next].id).value
		}
		keys[i], merged[i] = (m>>32-1)<<32|uint64(i), int32(m)
	}
	for i := range n {
		lookUp(i)
	}
	for {
		least := uint64(math.MaxUint64)
		for _, key := range keys[:n] {
			least = min(least, key)
		}
		if least>>32 == math.MaxUint32 {
			break
		}
		i := int32(least)
		left := &symbols[i]
		right := &symbols[left.next]
		keys[left.next] = math.MaxUint64
		left.id, left.end, left.next = merged[i], right.end, right.next
		if left.next < n {
			symbols[left.next].previous = i
		}
		if left.previous >= 0 {
			lookUp(left.previous)
		}
		lookUp(i)
	}
	for i := int32(0); i < n; i = symbols[i].next {
		parts = append(parts, symbols[i].part)
	}
	return parts
}

// merge keeps the pairs in a heap, each as its rank and then the place of its first symbol.
func (b *bpe) merge(symbols []symbol, queue heap) heap {
	mergeAt := func(i int32) uint64 {
		if i < 0 || symbols[i].id < 0 || symbols[i].next < 0 {
			return 0
		}
		return b.merges.slot(symbols[i].id, symbols[symbols[i].next].id).value
	}
	offer := func(i int32) {
		if m := mergeAt(i); m != 0 {
			queue.push(m>>32<<32 | uint64(i))
		}
	}
	for i := range symbols {
		offer(int32(i))
	}
	for len(queue) > 0 {
		top := queue.pop()
		i := int32(top)
		m := mergeAt(i)
		if m>>32 != top>>32 { // one of the two has been merged since
			continue
		}
		left, right := &symbols[i], &symbols[symbols[i].next]
		left.id, left.end, left.next, right.id = int32(m), right.end, right.next, -1
		if left.next >= 0 {
			symbols[left.next].previous = i
		}
		offer(left.previous)
		offer(i)
	}
	return queue
}

// A heap gives its least number first.
type heap []uint64

func (h *heap) push(v uint64) {
	*h = append(*h, v)
	s, i := *h, len(*h)-1
	for ; i > 0 && s[(i-1)/4] > v; i = (i - 1) / 4 {
		s[i] = s[(i-1)/4]
	}
	s[i] = v
}

func (h *heap) pop() uint64 {
	s, n := *h, len(*h)-1
	top, v, i := s[0], s[n], 0
	for 4*i+1 < n {
		least := 4*i + 1
		for k := least + 1; k < min(4*i+5, n); k++ {
			if s[k] < s[least] {
				least = k
			}
		}
		if s[least] >= v {
			break
		}
		s[i], i = s[least], least
	}
	s[i], *h = v, s[:n]
	return top
}
