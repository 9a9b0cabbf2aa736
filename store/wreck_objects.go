package store

import (
	"context"
	"slices"
)

// readObjects works out at which sequence numbers each object is whole.
func (w *wreck) readObjects(ctx context.Context) error {
	w.objects = map[uint64]*wreckedObject{}
	object := func(k string) *wreckedObject {
		id := number([]byte(k), 0)
		if w.objects[id] == nil {
			w.objects[id] = new(wreckedObject)
			w.state.LastObject = max(w.state.LastObject, id)
		}
		return w.objects[id]
	}
	for _, k := range slices.Backward(w.keys(tableManifests)) {
		if len(k) == 16 {
			o := object(k)
			o.manifests = append(o.manifests, ^number([]byte(k), 1))
		}
	}
	for _, k := range w.keys(tableLogs) {
		if len(k) == 16 {
			o := object(k)
			o.last = number([]byte(k), 1)
			o.runs = append(o.runs, o.last)
		}
	}
	for id, o := range w.objects {
		var retired uint64
		if w.get(tableRetired, string(key(id)), &retired) {
			o.last = max(o.last, retired)
		}
		if err := w.trace(ctx, id, o); err != nil {
			return err
		}
		o.readable = slices.Clone(o.sound)
	}
	for id := range w.chunks {
		w.state.LastChunk = max(w.state.LastChunk, id)
	}
	return nil
}

func (w *wreck) manifest(object, seq uint64) (Entry, error) {
	k := manifestKey(object, seq)
	_, e, err := readManifest(k, w.value(tableManifests, string(k)))
	return e, err
}

func (w *wreck) run(object, last uint64) (logRun, error) {
	k := key(object, last)
	return readLogRun(k, w.value(tableLogs, string(k)))
}

func (w *wreck) hasChunks(e Entry) bool {
	return !slices.ContainsFunc(e.Chunks, func(c Chunk) bool { return w.chunks[c.id].size != c.valueSize() })
}

// trace goes up the log. A sequence number is sound if its manifest is, or else its record and its parent are.
func (w *wreck) trace(ctx context.Context, id uint64, o *wreckedObject) error {
	manifests := o.manifests
	add := func(seq uint64) {
		if n := len(o.sound); n > 0 && o.sound[n-1].hi+1 == seq {
			o.sound[n-1].hi = seq
		} else {
			o.sound = append(o.sound, span{seq, seq})
		}
	}
	// A log has no hole outside its gaps, so a manifest that lacks its record takes the number before it along.
	fold := func(hasRecord bool) {
		seq := manifests[0]
		manifests = manifests[1:]
		if e, err := w.manifest(id, seq); err != nil || !w.hasChunks(e) {
			return
		}
		if !hasRecord && seq > 0 {
			o.sound = o.sound.missing(seq).with(span{seq - 1, seq}).missing(seq)
		}
		add(seq)
	}
	foldUnlogged := func() {
		if manifests[0] > 0 {
			o.unlogged = append(o.unlogged, manifests[0])
		}
		fold(false)
	}
	next := uint64(1)
	for _, last := range o.runs {
		run, err := w.run(id, last)
		if err != nil || run.first < next {
			continue
		}
		for len(manifests) > 0 && manifests[0] < run.first {
			foldUnlogged()
		}
		for seq := run.first; seq <= last; seq++ {
			parent, hasRecord := run.parent, true
			if len(run.records) > 0 {
				parent = seq - 1
				hasRecord = w.hasChunks(run.records[seq-run.first])
			}
			if len(manifests) > 0 && manifests[0] == seq {
				fold(hasRecord)
			} else if hasRecord && o.sound.has(parent) {
				add(seq)
			}
		}
		next = last + 1
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	for len(manifests) > 0 {
		foldUnlogged()
	}
	return nil
}
