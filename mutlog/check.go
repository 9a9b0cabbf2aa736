package mutlog

import (
	"bytes"
	"context"
)

// Check reads the whole content, and verifies that the index leads to every key. What
// it finds is store.ErrDamaged.
func (d *Dict) Check(ctx context.Context) error {
	s, err := d.j.read()
	if err != nil {
		return err
	}
	missing, err := s.resolve()
	if err != nil {
		return err
	}
	err = s.each(ctx, func(e entry) error {
		value, rank, err := s.get(string(e.key), true)
		missing--
		if err == nil && (rank != e.rank || !bytes.Equal(value, e.value)) {
			return s.object.Damaged("its index does not lead to the key %.100q", e.key)
		}
		if err == nil {
			_, err = d.j.value(value)
		}
		return err
	})
	if err == nil && missing != 0 {
		return errMiscounted(s)
	}
	return err
}

func errMiscounted(s *dictState) error {
	return s.object.Damaged("it has another number of keys than its manifest says")
}

// Check reads the whole content. What it finds is store.ErrDamaged.
func (l *List) Check(ctx context.Context) error {
	for _, err := range l.All(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}
