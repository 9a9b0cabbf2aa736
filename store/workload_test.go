package store

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The workload of the crash tests. What it commits as version v depends on v
// alone, so it can resume after a crash and its result is known without a record.

// stepDelta is what version v adds to both objects, "b" taking no chunk.
func stepDelta(v Version) delta {
	return delta{Key: fmt.Sprint("k", v%3), N: int64(v), Bulk: []int{0, 100, 0, 3 * pageSize}[v%4]}
}

// workloadKeeps is the scope of its gc, which reaches as far back as a rollback.
const workloadKeeps = 3

func isRollback(v Version) bool { return v%7 == 0 }

func expectedWorlds(head Version) []world {
	worlds := []world{{}, {"a": {}, "b": {}}}
	for v := Version(2); v <= head; v++ {
		w, d := worlds[v-1], stepDelta(v)
		w = world{"a": w["a"].plus(d), "b": w["b"].plus(delta{Key: d.Key, N: d.N})}
		if isRollback(v) {
			w = worlds[v-3]
		}
		worlds = append(worlds, w)
	}
	return worlds
}

func commitStep(db *DB, v Version) error {
	if isRollback(v) {
		return errOf(db.Rollback(ctx, v-3, RollbackOptions{}))
	}
	return errOf(db.Update(ctx, "", func(tx *Tx) error {
		err := tx.Tag("latest")
		if v == 1 {
			return errors.Join(err, createCounters(tx, "a"), createCounters(tx, "b"))
		}
		d := stepDelta(v)
		err = errors.Join(err, add(tx, "a", d), add(tx, "b", delta{Key: d.Key, N: d.N}))
		if d.Bulk > 0 && v%3 != 0 {
			// Stage as a large write does, without its bulk. The second is dropped.
			tx.chunks.writeAhead(ctx)
			err = errors.Join(err, errOf(tx.Put(ctx, make([]byte, 2*pageSize))))
		}
		if v%8 == 1 { // These pages are staged and freed. They become spare, and are used again the next time.
			err = errors.Join(err, errOf(tx.Put(ctx, make([]byte, 4*reservePages*pageSize))))
			tx.chunks.writeAhead(ctx)
		}
		if v%50 == 0 {
			err = errors.Join(err, errOf(tx.Put(ctx, make([]byte, stageBytes))))
		}
		return err
	}))
}

// workloadChild takes a path, a number of commits, "sync" or "nosync", and then
// optionally "compact", with which it compacts beside its commits. It prints a line for each commit or tag that has been
// acknowledged.
func workloadChild(args []string) {
	db := must(Open(ctx, args[0], Options{}))
	db.bolt.NoSync = args[2] == "nosync"
	stepped := make(chan struct{})
	var compactor sync.WaitGroup
	defer compactor.Wait()
	defer close(stepped)
	if slices.Contains(args, "compact") {
		compactor.Go(func() { compactBeside(db, stepped) })
	}
	for range must(strconv.Atoi(args[1])) {
		v := db.Head() + 1
		must(0, commitStep(db, v))
		fmt.Printf("version %d\n", v)
		if v%5 == 0 {
			must(db.Update(ctx, "", func(tx *Tx) error { return foldCounters(tx, "a", pageSize) }))
			must(0, errOf(db.Tag(ctx, fmt.Sprint("v", v), v, TagOptions{})))
			fmt.Printf("tag %d\n", v)
		}
		if v%4 == 0 {
			must(db.GC(ctx, GCOptions{KeepLast: workloadKeeps}))
		}
		select {
		case stepped <- struct{}{}:
		default:
		}
	}
}

// compactBeside compacts again and again until stepped is closed. It lets the workload take a step before the first
// chunk of each copy and during each round, so that every part of a compaction has commits to deal with.
func compactBeside(db *DB, stepped chan struct{}) {
	for range stepped {
		var waitedFor *backlog
		must(db.Compact(hookedContext{ctx, func() error {
			j := db.journal.Load()
			if j == nil || len(db.maintenance) > 0 { // the workload's gc may be waiting for that lock
				return nil
			}
			j.mu.Lock()
			pending := j.pending
			j.mu.Unlock()
			if pending != waitedFor {
				waitedFor = pending
				<-stepped
			}
			return nil
		}}))
		for range 3 { // so that some commits meet no compaction
			<-stepped
		}
	}
}

// verifyWorkload checks a file after a crash against what had been printed. It
// reports whether the crash left chunks staged.
func verifyWorkload(path, printed string) (staged bool, err error) {
	db, err := Open(ctx, path, Options{ReadOnly: true})
	if err != nil {
		return false, err
	}
	usage, err := db.Usage(ctx)
	if err := errors.Join(err, errOf(db.Check(ctx)), db.Close()); err != nil {
		return false, err
	}
	if db, err = Open(ctx, path, Options{}); err != nil {
		return false, err
	}
	defer db.Close()
	return usage.StagedBytes > 0, verifyRecovered(db, printed)
}

func verifyRecovered(db *DB, printed string) error {
	if u, err := db.Usage(ctx); err != nil || u.StagedBytes > 0 {
		return errors.Join(err, errors.New("chunks are still staged"))
	}
	tags, err := db.Tags()
	if err != nil {
		return err
	}
	head := db.Head()
	for line := range strings.Lines(printed) {
		var what string
		var v Version
		must(fmt.Sscan(line, &what, &v))
		if v > head || what == "tag" && !slices.Contains(tags, Tag{Name: fmt.Sprint("v", v), Version: v}) {
			return fmt.Errorf("%s %d was acknowledged, and is lost", what, v)
		}
	}
	latest := head
	if isRollback(head) {
		latest--
	}
	if head > 0 && !slices.Contains(tags, Tag{Name: "latest", Version: latest}) {
		return fmt.Errorf("version %d is there without its tag", latest)
	}
	worlds, kept := expectedWorlds(head), []Version{head, head - min(head, workloadKeeps-1)}
	for _, tag := range tags[:min(len(tags), 4)] {
		kept = append(kept, tag.Version)
	}
	for _, v := range kept {
		if got, err := readWorld(db, v); err != nil || !got.equal(worlds[v]) {
			return errors.Join(err, fmt.Errorf("version %d has %v, not %v", v, got, worlds[v]))
		}
	}
	return nil
}
