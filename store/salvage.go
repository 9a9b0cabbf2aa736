package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// lostReservation replaces a count of reserved ids that was lost. It is higher than any id that can have been given
// out.
const lostReservation = 1 << 48

// A salvager writes a recovered history as a sound file.
type salvager struct {
	*copier
	*recovery
	// transitions holds the changes of the catalog, by the version at which they happen.
	transitions map[Version][]transition
}

// A transition is the change of one name from one catalog row to the next.
type transition struct {
	name        string
	before, row catalogRow
}

// salvageBeside is like writeBeside, for what can be recovered of a damaged file.
func (db *DB) salvageBeside(ctx context.Context, path string, verify Verifier) (temp string, result Copy, err error) {
	err = db.withRecovery(ctx, verify, func(r *recovery) error {
		c := &copier{db: db, ctx: ctx, state: r.state, kept: r.kept, reserved: map[string]int64{}}
		s := &salvager{copier: c, recovery: r, transitions: map[Version][]transition{}}
		temp, result, err = c.writeBeside(path, s.putCatalog, s.putVersions, s.putObjects, s.putChunks, s.collectTagsAndIDs, c.finish)
		result.Lost, result.Notes = r.lost, r.notes
		result.EndsEarly = r.endsEarly
		result.SourceHead = r.sourceHead
		return err
	})
	return temp, result, err
}

func (s *salvager) putCatalog() error {
	st := &s.copier.state
	st.Names, st.Live = 0, 0
	for _, name := range slices.Sorted(maps.Keys(s.recovery.catalog)) {
		var before catalogRow
		rows := s.recovery.catalog[name]
		if !slices.ContainsFunc(rows, func(row catalogRange) bool { return row.present() }) {
			continue
		}
		for _, row := range rows {
			if row.Expired {
				s.reserved[name] = lostReservation
			}
			if err := s.put(tableCatalog, catalogKey(name, row.end), row.catalogRow); err != nil {
				return err
			}
			if row.Since > 0 {
				s.transitions[row.Since] = append(s.transitions[row.Since], transition{name, before, row.catalogRow})
			}
			before = row.catalogRow
		}
		st.Names++
		if before.present() {
			st.Live++
		}
	}
	return nil
}

// putVersions keeps each version's time and message, and makes its changes agree with the catalog.
func (s *salvager) putVersions() error {
	var live uint64
	var stamp int64
	known := s.recovery.versions
	points := slices.Sorted(maps.Keys(s.transitions))
	kept := s.recovery.kept
	expired := map[string]bool{}
	for v := kept.atOrAfter(1); v <= s.recovery.state.Head; v = kept.atOrAfter(v + 1) {
		// Count the objects at this version, and note which have expired.
		for ; len(points) > 0 && points[0] <= v; points = points[1:] {
			for _, one := range s.transitions[points[0]] {
				live = live + countPresent(one.row) - countPresent(one.before)
				expired[one.name] = one.row.Expired
			}
		}

		// Take the stored row, or make one up if it is lost.
		for len(known) > 0 && known[0].last < v {
			known = known[1:]
		}
		row := versionRow{Time: stamp, Message: "(the description of this version was lost)"}
		if len(known) > 0 && known[0].first <= v {
			row = versionRow{}
			s.get(tableVersions, string(key(uint64(known[0].last))), &row)
		}

		// List the changes as the repaired catalog has them.
		was := row.Changes
		row.Changes = slices.DeleteFunc(slices.Clone(was), func(c changeRow) bool { return !expired[c.Name] })
		for _, one := range s.transitions[v] {
			if !one.row.Expired {
				row.Changes = append(row.Changes, one.change(was))
			}
		}
		slices.SortFunc(row.Changes, func(a, b changeRow) int { return cmp.Compare(a.Name, b.Name) })

		// A merged row stays merged up to the next change in the catalog.
		if merged := row.From != 0; merged && len(row.Changes) == 0 {
			row.From, v = v, known[0].last
			if len(points) > 0 {
				v = min(v, points[0]-1)
			}
		} else {
			row.From = 0
		}
		row.Live, stamp = live, row.Time
		if err := cmp.Or(s.put(tableVersions, key(uint64(v)), row), s.ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func countPresent(row catalogRow) uint64 {
	if row.present() {
		return 1
	}
	return 0
}

// change describes what a version did to a name. It keeps the stored description, from was, where that is still
// true.
func (s transition) change(was []changeRow) changeRow {
	c := changeRow{Name: s.name, Kind: cmp.Or(s.row.Kind, s.before.Kind), Action: Changed}
	if i := slices.IndexFunc(was, func(c changeRow) bool { return c.Name == s.name }); i >= 0 {
		c.Kind = cmp.Or(c.Kind, was[i].Kind)
		c.Action = was[i].Action
	}
	switch {
	case !s.row.present():
		c.Action = Removed
	case !s.before.present() && !s.before.Discarded && c.Action != Restored:
		c.Action = Created
	}
	return c
}

func (s *salvager) putObjects() error {
	for _, id := range slices.Sorted(maps.Keys(s.recovery.objects)) {
		if o := s.recovery.objects[id]; o.used {
			if err := cmp.Or(s.putObject(id, o), s.ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *salvager) putObject(id uint64, o *recoveredObject) (err error) {
	gaps := o.sound.missing(o.last)
	keep := func(t table, k []byte, entries content) {
		entries.eachChunk(func(c Chunk) { s.chunks[c.id] = c })
		err = cmp.Or(err, s.putEncoded(t, k, s.value(t, string(k))))
	}
	next, runs := uint64(1), spans{}
	for _, last := range o.runs {
		if run, failed := s.run(id, last); failed == nil && run.first >= next && last <= o.last && !gaps.covers(run.first, last) {
			keep(tableLogs, key(id, last), content{log: run.kept(gaps)})
			next, runs = last+1, append(runs, span{run.first, last})
		}
	}
	logged := spans{}.with(runs...)
	for _, seq := range o.manifests {
		if e, failed := s.manifest(id, seq); failed == nil && seq <= o.last && o.sound.has(seq) {
			keep(tableManifests, manifestKey(id, seq), content{manifest: e})
			if seq > 0 && !logged.has(seq) { // its record is never read, since a gap comes before
				err = cmp.Or(err, s.put(tableLogs, key(id, seq), logRow{Version: s.firstAt(id, seq), Parent: seq - 1, Records: make([]envelope, 1)}))
			}
		}
	}
	if len(gaps) > 0 {
		err = cmp.Or(err, s.put(tableGaps, key(id), gaps.row()))
	}
	if !o.current {
		err = cmp.Or(err, s.put(tableRetired, key(id), o.last))
	}
	return err
}

// firstAt returns the first version at which an object has come as far as seq.
func (s *salvager) firstAt(id, seq uint64) Version {
	first := s.recovery.state.Head
	for v, starts := range s.transitions {
		if slices.ContainsFunc(starts, func(one transition) bool { return one.row.Object == id && one.row.Seq >= seq }) {
			first = min(first, v)
		}
	}
	return first
}

func (s *salvager) putChunks() error {
	for _, id := range slices.Sorted(maps.Keys(s.chunks)) {
		c := s.chunks[id]
		value, err := s.repairedValue(c)
		if err == nil {
			err = c.store(s.batch, value)
		}
		if err = cmp.Or(err, s.ctx.Err(), s.countWritten(len(value))); err != nil {
			return err
		}
		s.copier.state.LastChunk = max(s.copier.state.LastChunk, id)
	}
	return nil
}

// repairedValue returns a chunk's value, with holes for the blocks that are damaged.
func (s *salvager) repairedValue(c Chunk) (value []byte, err error) {
	if value = s.rebuilt[c.id]; value != nil {
		return value, nil
	}
	at, found := s.extentOf(c)
	if !found {
		value = make([]byte, c.valueSize())
	} else if value, err = s.read(at); err != nil {
		return nil, err
	}
	v := newChunkValue(c, value, false)
	if c.isValueSize(s.scanResult.chunks[c.id].size) && v.soundBlocks() < v.parts.blocks {
		return nil, inconsistent("chunk %d has changed while it was being salvaged", c.id)
	}
	v.punchHoles()
	return v.appendRewritten(nil), nil
}

// collectTagsAndIDs finds the tags and the reserved ids. Receipts are left out: one may be of a write that is lost.
func (s *salvager) collectTagsAndIDs() error {
	for _, name := range s.keys(tableTags) {
		var row tagRow
		if s.get(tableTags, name, &row) && row.Version <= s.recovery.state.Head && s.recovery.kept.has(row.Version) {
			s.tags = append(s.tags, row.tag(name))
		}
	}
	stale := s.hasStaleRows(tableResidents)
	if !s.hasState || stale || s.recovery.state.Residents != uint64(len(s.rows[tableResidents])) {
		for name := range s.recovery.catalog {
			s.reserved[name] = lostReservation
		}
	}
	for name := range s.rows[tableResidents] {
		if n := int64(0); s.get(tableResidents, name, &n) {
			s.reserved[name] = n
			if stale {
				s.reserved[name] += lostReservation
			}
		}
	}
	s.copier.state.Residents = uint64(len(s.reserved))
	return nil
}
