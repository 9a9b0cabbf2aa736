package text

import (
	"cmp"
	"context"

	"github.com/zeebo/xxh3"
)

// A Split chooses some documents by their ids. The XXH3 of an id with the seed gives a number from 0 up to 1, and the
// documents whose numbers lie from From up to To are chosen. So ranges that do not overlap share no document, and a
// document stays in its part whatever else changes.
type Split struct {
	Seed     uint64
	From, To float64
}

// maxParts is how many parts a dataset remembers.
const maxParts = 8

func (s Split) has(id string) bool {
	u := float64(xxh3.HashStringSeed(id, s.Seed)>>11) * 0x1p-53
	return u >= s.From && u < s.To
}

// Part returns a dataset of some of the documents, in their order and with numbers of its own. It reads every id.
func (d *Dataset) Part(ctx context.Context, s Split) (*Dataset, error) {
	if !(s.From >= 0 && s.From < s.To && s.To <= 1) {
		return nil, invalid("a part must be a range within 0 to 1, not from %g to %g", s.From, s.To)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if part := d.parts[s]; part != nil {
		return part, nil
	}
	o := new(order)
	err := d.object.Read(func() error {
		for i := range d.counts.Documents {
			if stored, _ := d.order.storedDocument(i); s.has(d.idOf(stored)) {
				d.extend(o, stored, stored+1)
			}
			if i%4096 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(d.parts) == 0 || len(d.parts) == maxParts {
		d.parts = map[Split]*Dataset{}
	}
	d.parts[s] = &Dataset{
		object: d.object, header: d.header, labels: d.labels, chunks: d.chunks, data: d.data, order: o, whole: d,
		counts: Counts{Documents: o.documents, Windows: o.windows, Classes: map[string]int64{}},
	}
	return d.parts[s], nil
}

// CountAll is Counts, but for a part it reads the documents and counts their tokens and spans too.
func (d *Dataset) CountAll(ctx context.Context) (c Counts, err error) {
	if d.whole == nil {
		return d.Counts(), nil
	}
	const step = 4096
	c.Classes = map[string]int64{}
	for i := int64(0); err == nil && i < d.counts.Documents; i += step {
		err = cmp.Or(d.countInto(&c, i, min(i+step, d.counts.Documents)), ctx.Err())
	}
	return c, err
}
