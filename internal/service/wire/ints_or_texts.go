package wire

import "strconv"

// IntsOrTexts is a list that a client may give as integers or as text, such as the ids of nodes.
// A list of integers stays integers. At most one of the two fields is set.
type IntsOrTexts struct {
	Ints  []int64
	Texts []string
}

// Len is the number of items.
func (l IntsOrTexts) Len() int { return len(l.Ints) + len(l.Texts) }

// AsTexts returns the items as text, with any integers in decimal.
func (l IntsOrTexts) AsTexts() []string {
	if l.Ints == nil {
		return l.Texts
	}
	texts := make([]string, len(l.Ints))
	for i, n := range l.Ints {
		texts[i] = strconv.FormatInt(n, 10)
	}
	return texts
}

// MarshalWire implements Marshaler.
func (l IntsOrTexts) MarshalWire(*Encoder) any {
	if l.Ints != nil {
		return l.Ints
	}
	return l.Texts
}

// UnmarshalWire implements Unmarshaler. The whole list becomes text if any item is no int64.
func (l *IntsOrTexts) UnmarshalWire(d *Decoder) {
	*l = IntsOrTexts{}
	if d.Kind() != List {
		d.Decode(&l.Ints)
		return
	}
	l.Ints = []int64{}
	d.Items(func() {
		d.grow(32)
		switch d.Kind() {
		case Number:
			l.addNumber(d, d.src.scalar())
		default:
			l.addText(d.text())
		}
	})
}

func (l *IntsOrTexts) addNumber(d *Decoder, n number) {
	value, fits := n.int64()
	if fits && l.Texts == nil {
		l.Ints = append(l.Ints, value)
		return
	}
	l.addText(d.decimal(n))
}

func (l *IntsOrTexts) addText(text string) {
	*l = IntsOrTexts{Texts: append(l.AsTexts(), text)}
}
