package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// The model's operations that cut or copy the history, and the readers that must
// outlast them.

// A reader is an open snapshot, with one revision that it has loaded.
type reader struct {
	snap   *Snapshot
	object *Object
	want   counters
}

func (m *model) openReader() {
	v, name := m.anyVersion(), pick(m.rand, modelNames...)
	if m.discarded[v] || m.versions[v][name] == nil {
		return
	}
	s := must(m.db.SnapshotAt(v))
	o := must(s.Object(name, kindCounters))
	if older, err := o.At(m.rand.Uint64N(o.Seq() + 1)); err == nil {
		o = older
	}
	m.readers = append(m.readers, reader{s, o, m.revisions[m.objects[v][name]][o.Seq()]})
}

func (m *model) closeReader() {
	if len(m.readers) > 0 {
		m.verifyReaders()
		m.readers[0].snap.Close()
		m.readers = m.readers[1:]
	}
}

func (m *model) verifyReaders() {
	head := must(m.db.Snapshot())
	defer head.Close()
	for _, r := range m.readers {
		same(m.t, must(countersOf(r.object)), r.want)
		listed := map[string]bool{}
		for _, d := range must(r.snap.Diff(ctx, head)) {
			listed[d.Name] = true
		}
		v := r.snap.Version()
		for _, name := range modelNames {
			switch sameObject := m.objects[v][name] == m.objects[m.head()][name]; {
			case !sameObject || !maps.Equal(m.versions[v][name], m.versions[m.head()][name]):
				same(m.t, listed[name], true)
			case m.seqs[v][name] == m.seqs[m.head()][name]:
				same(m.t, listed[name], false)
			}
		}
	}
}

// scope returns options for gc, and the oldest version that they keep.
func (m *model) scope() (opts GCOptions, from Version) {
	kept := m.kept()
	from = Version(m.head())
	how := m.rand.IntN(3)
	if how != 0 || from == 0 {
		opts.KeepLast = 1 + m.rand.IntN(8)
		from = kept[max(0, len(kept)-opts.KeepLast)]
	}
	if how != 1 && m.head() > 0 {
		s := must(m.db.Snapshot())
		defer s.Close()
		commits := must(s.Log(ctx, LogOptions{}))
		opts.KeepSince = pick(m.rand, commits...).Time.Add(pick(m.rand, 0, 0, 0, time.Hour))
		for _, c := range commits {
			if !c.Time.Before(opts.KeepSince) {
				from = min(from, c.Version)
			}
		}
	}
	return opts, from
}

// discardBefore returns how many versions that discards.
func (m *model) discardBefore(from Version) (n int) {
	held := append(slices.Collect(maps.Values(m.tags)), 0)
	for _, tx := range m.folds {
		held = append(held, tx.snap.Version())
	}
	for _, r := range m.readers {
		held = append(held, r.snap.Version())
	}
	for _, v := range m.kept() {
		if v < from && !slices.Contains(held, v) {
			m.discarded[v] = true
			n++
		}
	}
	return n
}

func (m *model) gc() { m.collect(m.scope()) }

func (m *model) collect(opts GCOptions, from Version) {
	dry, commits := opts, boltCommits(m.db)
	dry.DryRun = true
	expected := must(m.db.GC(ctx, dry))
	same(m.t, boltCommits(m.db), commits)
	report := must(m.db.GC(ctx, opts))
	same(m.t, report, expected)
	same(m.t, report.Versions, m.discardBefore(from))
	same(m.t, report.Kept, len(m.kept())-1)
	m.verify(m.db)
}

func (m *model) interruptedGC() {
	opts, from := m.scope()
	if _, err := m.db.GC(cancelAfter(m.db, 1+m.rand.Uint64N(6)), opts); !errors.Is(err, context.Canceled) {
		ok(m.t, err)
	}
	m.discardBefore(from)
	pick(m.rand, m.compact, m.backup, m.fork, func() { m.verify(m.db) })()
}

func (m *model) compact() {
	compactDuring(m.t, m.db, m.rand, func(mayCut bool) {
		pick(m.rand, m.commit, m.commit, m.commit, m.rollback, m.tag, m.beginFold, m.finishFold, m.openReader, m.closeReader)()
		if mayCut && m.rand.IntN(8) == 0 {
			m.gc()
		}
	})
	m.verify(m.db)
}

func (m *model) backup() {
	path := tempPath(m.t)
	same(m.t, must(m.db.Backup(ctx, path, BackupOptions{})).Versions, len(m.kept())-1)
	m.verify(open(m.t, path, Options{ReadOnly: true}))
}

func (m *model) fork() {
	v, path := pick(m.rand, m.kept()...), tempPath(m.t)
	s := must(m.db.SnapshotAt(v))
	defer s.Close()
	same(m.t, must(s.Fork(ctx, path, BackupOptions{})).Versions, min(v, 1))
	fork := open(m.t, path, Options{})
	m.verifyVersion(fork, v)
	m.verifyRevisions(must(fork.Snapshot()))
	tags := slices.DeleteFunc(must(m.db.Tags()), func(t Tag) bool { return t.Version != v })
	same(m.t, must(fork.Tags()), tags)
	same(m.t, update(m.t, fork, func(tx *Tx) error { return createCounters(tx, "new") }), v+1)
}
