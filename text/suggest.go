package text

import (
	"context"
	"slices"

	"github.com/ladle/ladle/store"
)

// A Suggestion has settings that come with the records, as those of an export do. They count for a new dataset, and
// rank below the options. Its labels only start the map, and give way to the ids that the file has for their classes.
type Suggestion struct {
	Settings
	// LabelsOnly says that the other settings are not known.
	LabelsOnly bool
	// DefaultOverlap says that the overlap was not chosen, and so follows the length.
	DefaultOverlap bool
}

// Suggestion returns what makes another dataset like this one.
func (d *Dataset) Suggestion() Suggestion {
	return Suggestion{Settings: d.Settings(), DefaultOverlap: d.header.DefaultOverlap}
}

// follow takes what is suggested where no option is given. It returns the classes that are to have labels, whether
// or not the records have them.
func (o *Options) follow(ctx context.Context, tx *store.Tx, name string, s Suggestion) (classes []string, err error) {
	labelsGiven := o.given()&LabelsSetting != 0
	if s.LabelsOnly {
		s.Labels = startOfMap(s.Labels)
	}
	own, err := newLabelMap(s.Labels, nil)
	if err != nil && s.LabelsOnly { // names such as "0" and "1" are no labels
		return nil, nil
	} else if err != nil {
		return nil, invalid("the labels that come with the records: %w", err)
	}
	s.BILOU = s.BILOU || own.isBILOU()
	schemeGiven := o.given()&BILOUSetting != 0 || !s.LabelsOnly
	o.labelLike(s.Settings)
	if !s.LabelsOnly {
		o.cutLike(s)
		if o.PadID == 0 {
			o.PadID = s.PadID
		}
	}
	if labelsGiven || len(o.Labels) == 0 {
		return nil, nil
	}
	o.OpenLabels = true

	peers, err := peersOf(ctx, tx, name, o.BILOU)
	if err == nil && o.BILOU && !schemeGiven {
		var others []peer
		others, err = peersOf(ctx, tx, name, false)
		peers = append(peers, others...)
	}
	if rival := own.rivalAmong(peers); rival != nil {
		o.Labels = rival.names
		o.BILOU = rival.isBILOU()
	}
	return own.classes, err
}

// startOfMap adds O to some names of tags if they lack it, as parts of speech do.
func startOfMap(names []string) []string {
	if slices.Contains(names, "O") || slices.Contains(names, "o") {
		return names
	}
	return append(slices.Clone(names), "O")
}

// rivalAmong returns the map that has the most of m's classes, if that gives them other ids. Of several that have as
// many, one that agrees with m comes first.
func (m *labelMap) rivalAmong(peers []peer) (rival *labelMap) {
	most := 0
	for _, p := range peers {
		n := len(p.shared(m.classes))
		switch agrees := isPrefix(m.names, p.names) || isPrefix(p.names, m.names); {
		case agrees && n >= most:
			rival, most = nil, n
		case n > most:
			rival, most = p.labelMap, n
		}
	}
	return rival
}
