package store

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/pack"
)

func randomRows(r *rand.Rand) []rowAppender {
	number := func() uint64 { return r.Uint64() >> r.IntN(65) }
	text := func() string { return strings.Repeat("x", pick(r, 0, 0, 1, 5, 31, 32, 255, 256)) }
	count := func() int { return pick(r, 0, 1, 2, 15, 16) }
	log := logRow{Version: Version(number()), Parent: number()}
	for range count() {
		env := envelope{Data: []byte(text())}
		for range count() {
			env.Chunks = append(env.Chunks, number())
		}
		log.Records = append(log.Records, env)
	}
	version := versionRow{Time: int64(number()) * pick[int64](r, 1, -1), Live: number(), Message: text(), Restores: pick(r, nil, new(Version(number()))), From: Version(number())}
	for range count() {
		version.Changes = append(version.Changes, changeRow{text(), Kind(text()), Action(text())})
	}
	return []rowAppender{log, version, catalogRow{Version(number()), number(), Kind(text()), number(), r.IntN(4) == 0, r.IntN(4) == 0}}
}

// readsAlike reports whether the short cut accepts body, and fails unless it then
// gives what reflection does.
func readsAlike(t *testing.T, body []byte, quick, slow rowReader) bool {
	empty := must(pack.Marshal(quick))
	if !quick.read(body) {
		same(t, must(pack.Marshal(quick)), empty)
		return false
	}
	ok(t, pack.Unmarshal(body, slow))
	if !bytes.Equal(must(pack.Marshal(quick)), must(pack.Marshal(slow))) {
		t.Fatalf("%x is read as %v, not %v", body, quick, slow)
	}
	return true
}

func TestRowCodecsAgreeWithReflection(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 1000 {
		for _, row := range randomRows(r) {
			body := row.appendTo(nil)
			if want := must(pack.Marshal(row)); !bytes.Equal(body, want) {
				t.Fatalf("%+v is written as %x, not %x", row, body, want)
			}
			switch row := row.(type) {
			case logRow:
				same(t, readsAlike(t, body, new(logRow), new(logRow)), true)
				same(t, readsAlike(t, body[:r.IntN(len(body))], new(logRow), new(logRow)), false)
			case catalogRow:
				same(t, readsAlike(t, body, new(catalogRow), new(catalogRow)), !row.Discarded && !row.Expired)
			}
		}
	}
}

func FuzzRowCodecs(f *testing.F) {
	f.Add(catalogRow{Since: 1, Object: 300, Kind: "k", Seq: 1 << 40}.appendTo(nil))
	f.Add(logRow{Version: 2, Parent: 1, Records: []envelope{{Data: []byte("d"), Chunks: []uint64{1, 100}}, {}}}.appendTo(nil))
	f.Add([]byte("\x82\xa1r\x91\x81\xa1d\xc4\x01x\xa1r\x91\x80"))
	f.Fuzz(func(t *testing.T, body []byte) {
		readsAlike(t, body, new(logRow), new(logRow))
		readsAlike(t, body, new(catalogRow), new(catalogRow))
	})
}

// FuzzWaitingRows gives the reader a value whose checksum is right. What it accepts
// must survive being written again, and be found by a seek.
func FuzzWaitingRows(f *testing.F) {
	b := must(newBolt(must(wholefile.Temp(tempPath(f)))))
	f.Cleanup(func() { ok(f, b.Close()) })
	for _, seed := range []string{"", "\x00\x01k\x01v\x02\x02kk\x00", "\x03\x01k\x01v", "\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		tx, k := must(b.Begin(true)), []byte(keyWaiting)
		defer func() { ok(t, tx.Rollback()) }()
		ok(t, tableMeta.in(tx).Put(k, le.AppendUint32(bytes.Clone(body), tableMeta.checksum(k, body))))
		rows, err := allWaiting(tx)
		if err != nil {
			wantErr(t, asDamage(err, "", ""), ErrDamaged)
			return
		}
		ok(t, putWaiting(tx, rows))
		same(t, must(allWaiting(tx)), rows)
		for _, row := range rows[:min(len(rows), 8)] {
			found, _, err := row.table.seek(tx, row.k)
			same(t, []any{found, err}, []any{row.k, nil})
		}
	})
}

func allWaiting(tx *bolt.Tx) (rows []waitingRow, err error) {
	err = eachWaiting(tx, func(r waitingRow) { rows = append(rows, r) })
	return rows, err
}
