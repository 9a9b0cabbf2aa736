package store

import (
	"context"
	"slices"
)

// readObjects works out at which sequence numbers each object is whole.
func (r *recovery) readObjects(ctx context.Context) error {
	r.objects = map[uint64]*recoveredObject{}
	object := func(k string) *recoveredObject {
		id := number([]byte(k), 0)
		if r.objects[id] == nil {
			r.objects[id] = new(recoveredObject)
			r.state.LastObject = max(r.state.LastObject, id)
		}
		return r.objects[id]
	}
	for _, k := range slices.Backward(r.keys(tableManifests)) {
		if len(k) == 16 {
			o := object(k)
			o.manifests = append(o.manifests, ^number([]byte(k), 1))
		}
	}
	for _, k := range r.keys(tableLogs) {
		if len(k) == 16 {
			o := object(k)
			o.last = number([]byte(k), 1)
			o.runs = append(o.runs, o.last)
		}
	}
	for id, o := range r.objects {
		var retired uint64
		if r.get(tableRetired, string(key(id)), &retired) {
			o.last = max(o.last, retired)
		}
		if err := r.findSound(ctx, id, o); err != nil {
			return err
		}
		o.readable = slices.Clone(o.sound)
	}
	for id := range r.chunks {
		r.state.LastChunk = max(r.state.LastChunk, id)
	}
	return nil
}

func (r *recovery) manifest(object, seq uint64) (Entry, error) {
	k := manifestKey(object, seq)
	_, e, err := readManifest(k, r.value(tableManifests, string(k)))
	return e, err
}

func (r *recovery) run(object, last uint64) (logRun, error) {
	k := key(object, last)
	return readLogRun(k, r.value(tableLogs, string(k)))
}

func (r *recovery) hasChunks(e Entry) bool {
	return !slices.ContainsFunc(e.Chunks, func(c Chunk) bool { return !c.isValueSize(r.chunks[c.id].size) })
}

// findSound fills o.sound, going through the log from the oldest row. A sequence number is sound if it has a sound
// manifest, or else if its record and its parent are both sound.
func (r *recovery) findSound(ctx context.Context, id uint64, o *recoveredObject) error {
	manifests := o.manifests
	add := func(seq uint64) {
		if n := len(o.sound); n > 0 && o.sound[n-1].hi+1 == seq {
			o.sound[n-1].hi = seq
		} else {
			o.sound = append(o.sound, span{seq, seq})
		}
	}
	// A log may lack a record only just after a gap. So if a manifest's record is missing, the sequence number
	// before it must become a gap.
	fold := func(hasRecord bool) {
		seq := manifests[0]
		manifests = manifests[1:]
		if e, err := r.manifest(id, seq); err != nil || !r.hasChunks(e) {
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
		run, err := r.run(id, last)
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
				hasRecord = r.hasChunks(run.records[seq-run.first])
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
