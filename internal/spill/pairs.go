package spill

import "context"

// pairBlock is how many pairs are written and replayed together.
const pairBlock = 1 << 16

// Pairs is a sequence of pairs of non-negative integers that can be replayed.
type Pairs struct {
	file   file
	packed []bool  // for each block in the file, whether a pair takes one word
	a, b   []int64 // the block being filled
	words  []uint64
}

// NewPairs returns an empty sequence that spills into dir.
func NewPairs(dir string) *Pairs { return &Pairs{file: file{dir: dir}} }

// Len is the number of pairs.
func (p *Pairs) Len() int64 { return int64(len(p.packed))*pairBlock + int64(len(p.a)) }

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

func (p *Pairs) flush() error {
	if p.words == nil {
		p.words = make([]uint64, 2*pairBlock)
	}
	var all int64
	words, b := p.words[:pairBlock], p.b[:pairBlock]
	for i, a := range p.a[:pairBlock] {
		words[i] = uint64(a)<<32 | uint64(b[i])
		all |= a | b[i]
	}
	packed := all>>32 == 0
	if !packed {
		words = p.words
		for i, a := range p.a {
			words[2*i], words[2*i+1] = uint64(a), uint64(b[i])
		}
	}
	p.packed, p.a, p.b = append(p.packed, packed), p.a[:0], p.b[:0]
	return p.file.append(words)
}

// Replay passes every pair to fn, in order and in blocks, which fn may change.
func (p *Pairs) Replay(ctx context.Context, fn func(a, b []int64) error) error {
	n := min(p.Len(), pairBlock)
	a, b := make([]int64, n), make([]int64, n)
	var at int64
	for _, packed := range p.packed {
		words := p.words
		if packed {
			words = words[:pairBlock]
		}
		if err := p.file.readAt(words, at); err != nil {
			return err
		}
		at += int64(len(words))
		if packed {
			for i, w := range words {
				a[i], b[i] = int64(w>>32), int64(uint32(w))
			}
		} else {
			for i := range a {
				a[i], b[i] = int64(words[2*i]), int64(words[2*i+1])
			}
		}
		if err := fn(a, b); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return fn(a[:copy(a, p.a)], b[:copy(b, p.b)])
}

// Close frees the memory and the disk space.
func (p *Pairs) Close() {
	p.file.close()
	*p = Pairs{file: p.file}
}
