package store

import (
	"cmp"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/engine/retrykey"
)

// maxRetryRows bounds the retry keys that a file keeps. Beyond it the older half go.
const maxRetryRows = 1 << 16

// A Receipt says that a commit was made under a retry key.
type Receipt struct {
	Key     string  `msgpack:"k"`
	Version Version `msgpack:"v"`
	// Numbers hold the write's result, as its kind defines it. For a change of a tag they hold the version that the
	// tag names or named.
	Numbers []int64 `msgpack:"n,omitempty"`
	// Digest is a checksum of the write's arguments, or 0 if it was not made by a service.
	Digest uint64 `msgpack:"d,omitempty"`
}

// A RetryKey names a commit, a rollback or a change of a tag. The write stores it with its version, so that
// DB.Receipt can later tell whether the write was made. The zero value is no key. Keeping two callers from
// using one key at once is left to them.
type RetryKey struct {
	// Name has up to 255 bytes. One that ends in a slash and a number, as CLIENT/N, takes the place of that
	// client's earlier ones, and so needs no more room. Otherwise at least the newest 32,768 are kept.
	Name string
	// Digest, unless nil, returns a checksum of the write's arguments. It is called once the write has
	// read all its inputs.
	Digest func() uint64
}

// Receipt returns the key's receipt, which has no version yet.
func (k RetryKey) Receipt(numbers ...int64) Receipt {
	r := Receipt{Key: k.Name, Numbers: slices.Clone(numbers)}
	if k.Digest != nil {
		r.Digest = k.Digest()
	}
	return r
}

// SetRetryKey has the commit store a key, if it changes anything.
func (tx *Tx) SetRetryKey(key RetryKey) { tx.retryKey = key }

// Remember has the commit store a receipt, besides that of its own retry key. It is for writing a kind.
func (tx *Tx) Remember(r Receipt) error {
	err := checkName("retry key", r.Key)
	if err == nil {
		tx.receipts = append(tx.receipts, r)
	}
	return err
}

// Receipt finds the commit that was made under a key. If there is none, its Key is empty.
func (db *DB) Receipt(key string) (r Receipt, err error) {
	if err := checkName("retry key", key); err != nil {
		return r, err
	}
	err = db.view(func(tx *bolt.Tx) error {
		if err := db.confirmOnce(tx, tableRetries); err != nil {
			return err
		}
		k := []byte(retrykey.Slot(key))
		if tableRetries.in(tx).Get(k) == nil {
			_, err := tableRetries.confirmAbsent(tx, k, new(Receipt))
			return err
		}
		return tableRetries.get(tx, k, &r)
	})
	if err != nil || r.Key != key || r.Version > db.Head() {
		return Receipt{}, cmp.Or(err, retrykey.CheckOrder(key, r.Key))
	}
	return r, nil
}

// putReceipts plans to store receipts with the newest version, and that of the key with some numbers.
func (w *writer) putReceipts(key RetryKey, receipts []Receipt, numbers ...int64) error {
	if key.Name != "" {
		if err := checkName("retry key", key.Name); err != nil {
			return err
		}
		receipts = append([]Receipt{key.Receipt(numbers...)}, receipts...)
	}
	for _, r := range receipts {
		k := []byte(retrykey.Slot(r.Key))
		if tableRetries.in(w.tx).Get(k) == nil {
			w.state.Retries++
		}
		if w.state.Retries > maxRetryRows {
			w.deleteOldReceipts()
		}
		r.Version = w.state.Head
		w.put(tableRetries, k, r)
	}
	return nil
}

func (w *writer) deleteOldReceipts() {
	all, _ := allReceipts(w.tx) // a damaged one stays, for check to report
	slices.SortFunc(all, func(a, b Receipt) int { return cmp.Compare(b.Version, a.Version) })
	for _, r := range all[min(len(all), maxRetryRows/2):] {
		w.delete(tableRetries, []byte(retrykey.Slot(r.Key)))
	}
	w.state.Retries = maxRetryRows / 2
}

func allReceipts(tx *bolt.Tx) (all []Receipt, err error) {
	err = tableRetries.in(tx).ForEach(func(k, v []byte) error {
		var r Receipt
		err := tableRetries.decode(k, v, &r)
		if err == nil {
			all = append(all, r)
		}
		return err
	})
	return all, err
}
