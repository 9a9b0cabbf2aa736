package spill

import "context"

// pairBlock is how many pairs are written and replayed together.
const pairBlock = 1 << 16

// Pairs is a sequence of pairs of integers that can be read any number of times.
type Pairs struct {
	file  file
	ends  []int64 // where each block in the file ends
	a, b  []int64 // the block being filled
	words []uint64
	read  [2][]int64 // the block last read
}

// NewPairs returns an empty sequence that spills into dir.
func NewPairs(dir string) *Pairs { return &Pairs{file: file{dir: dir}} }

// Len is the number of pairs.
func (p *Pairs) Len() int64 { return int64(len(p.ends))*pairBlock + int64(len(p.a)) }

// Add appends the pairs (a[i], b[i]).
func (p *Pairs) Add(a, b []int64) error {
	for len(a) > 0 {
		n := min(len(a), pairBlock-len(p.a))
		p.a, p.b = append(p.a, a[:n]...), append(p.b, b[:n]...)
		a, b = a[n:], b[n:]
		if len(p.a) == pairBlock {
			if err := p.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// flush writes a pair as one word if all of the block's numbers fit in an int32.
func (p *Pairs) flush() error {
	if p.words == nil {
		p.words = make([]uint64, 2*pairBlock)
	}
	var all uint64
	words, b := p.words[:pairBlock], p.b[:pairBlock]
	for i, a := range p.a[:pairBlock] {
		words[i] = uint64(a)<<32 | uint64(uint32(b[i]))
		all |= uint64(a+1<<31) | uint64(b[i]+1<<31)
	}
	if all>>32 != 0 {
		words = p.words
		for i, a := range p.a {
			words[2*i], words[2*i+1] = uint64(a), uint64(b[i])
		}
	}
	err := p.file.append(words)
	p.ends = append(p.ends, p.file.words())
	p.a = p.a[:0]
	p.b = p.b[:0]
	return err
}

// Block returns block i, in slices that the caller may change and the next call
// reuses. Sequences of equal length have equal blocks.
func (p *Pairs) Block(i int) (a, b []int64, err error) {
	if n := int(min(p.Len(), pairBlock)); len(p.read[0]) < n {
		p.read = [2][]int64{make([]int64, n), make([]int64, n)}
	}
	a, b = p.read[0], p.read[1]
	if i == len(p.ends) {
		return a[:copy(a, p.a)], b[:copy(b, p.b)], nil
	}
	var at int64
	if i > 0 {
		at = p.ends[i-1]
	}
	words := p.words[:p.ends[i]-at]
	if err := p.file.readAt(words, at); err != nil {
		return nil, nil, err
	}
	if len(words) == pairBlock {
		for i, w := range words {
			a[i], b[i] = int64(w)>>32, int64(int32(w))
		}
		return a, b, nil
	}
	for i := range a {
		a[i], b[i] = int64(words[2*i]), int64(words[2*i+1])
	}
	return a, b, nil
}

// Replay passes every block to fn, with its number.
func (p *Pairs) Replay(ctx context.Context, fn func(block int, a, b []int64) error) error {
	for i := range len(p.ends) + 1 {
		a, b, err := p.Block(i)
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = fn(i, a, b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Close frees the memory and the disk space.
func (p *Pairs) Close() {
	p.file.close()
	*p = Pairs{file: p.file}
}
