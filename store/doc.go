// Package store keeps named, versioned objects in one crash-safe file.
//
// Every commit makes a [Version] of the whole file. A [Snapshot] reads one
// version for as long as it is open, and a [Tx] changes any number of objects,
// all or nothing. Neither holds a lock or a bbolt transaction, so both may live
// long. A commit that has returned survives a kill and a power cut.
//
// Programs use objects through the packages of their kinds, such as graph. To
// the store every object is the same three things: write-once chunks of bytes,
// a manifest that names chunks, and a log of records that change what the
// manifest describes. [Object], [Entry], [Chunk], [ResidentHandle] and the methods of Tx
// that take them are for writing a kind.
//
// The easiest ways to get hurt:
//   - A file has one writing process or any number of reading ones. Open with
//     [Options.ReadOnly] unless you write.
//   - What was opened from a Snapshot or a Tx returns [ErrClosed] once that ends.
//   - Copying a file while a process writes to it does not give a sound copy; use
//     [DB.Backup].
//   - Every version is kept until [DB.GC] discards it, which cannot be undone. Only the
//     old, untagged states of a replay buffer expire by themselves.
package store
