package text

import (
	"context"
	"errors"
	"slices"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/internal/format/bilou"
	"github.com/ladle/ladle/store"
)

// The datasets of one file share their label ids. One that needs a label takes the longest map in the file that
// begins with its own, and only then adds to that. So each map stays a prefix of the later ones.

// A peer is another dataset's label map.
type peer struct {
	name string
	*labelMap
}

// peersOf returns the label maps of the other datasets that have the same scheme of labels.
func peersOf(ctx context.Context, tx *store.Tx, name string, withEnds bool) (peers []peer, err error) {
	names, err := tx.Names(ctx, Kind)
	if err != nil {
		return nil, err
	}
	for _, other := range slices.DeleteFunc(names, func(other string) bool { return other == name }) {
		o, err := tx.Peek(other, Kind)
		if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrDiscarded) { // which must not stop this import
			continue
		} else if err != nil {
			return nil, err
		}
		var h header
		entries := append([]store.Entry{o.Manifest()}, o.Log()...)
		if pack.Unmarshal(entries[len(entries)-1].Data, &h) != nil || h.BILOU != withEnds {
			continue
		}
		if labels, err := newLabelMap(h.Labels, nil); err == nil && len(labels.bare) == 0 {
			peers = append(peers, peer{other, labels})
		}
	}
	return peers, nil
}

// finalLabels returns the job's labels, with those of the classes that it has met.
func (j *job) finalLabels(ctx context.Context, tx *store.Tx, name string) ([]string, error) {
	base, classes := j.classes.labelMap, j.classes.classes
	if j.classes.fixed || len(base.lacks(classes, j.settings.BILOU)) == 0 {
		return base.names, nil
	}
	var peers []peer
	if j.opts.Explicit&LabelsSetting == 0 {
		var err error
		if peers, err = peersOf(ctx, tx, name, j.settings.BILOU); err != nil {
			return nil, err
		}
	}

	// Without a map of its own, it starts from the one that has the most of its classes.
	if len(base.names) == 1 && j.old == nil && !j.opts.OpenLabels {
		most := 0
		for _, p := range peers {
			if n := len(p.shared(classes)); n > most {
				base, most = p.labelMap, n
			}
		}
	}
	if own := base.names; len(base.lacks(classes, j.settings.BILOU)) > 0 {
		for _, p := range peers {
			if isPrefix(own, p.names) && len(p.names) > len(base.names) && len(p.shared(classes)) > 0 {
				base = p.labelMap
			}
		}
	}
	return slices.Concat(base.names, base.lacks(classes, j.settings.BILOU)), nil
}

// shared returns those of some classes that the map has labels for.
func (m *labelMap) shared(classes []string) []string {
	return slices.DeleteFunc(slices.Clone(classes), func(class string) bool { return m.idOf(class, bilou.Begins) < 0 })
}

// A Clash is a class that has other ids in another dataset.
type Clash struct{ Dataset, Class string }

// Clashes returns one class for each other dataset of the transaction that gives some class of d other ids.
func (d *Dataset) Clashes(ctx context.Context, tx *store.Tx, name string) (clashes []Clash, err error) {
	peers, err := peersOf(ctx, tx, name, d.header.BILOU)
	for _, p := range peers {
		for _, class := range p.shared(d.labels.shared(d.labels.classes)) {
			if p.idOf(class, bilou.Begins) != d.labels.idOf(class, bilou.Begins) {
				clashes = append(clashes, Clash{p.name, class})
				break
			}
		}
	}
	return clashes, err
}
